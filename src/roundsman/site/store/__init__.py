"""Where a site keeps its results, alarms and pictures."""

from roundsman.site.store.database import Store, StoreError

__all__ = ["Store", "StoreError"]
