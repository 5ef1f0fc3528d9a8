"""Where a site keeps its results, alarms and pictures."""

from roundsman.site.store.database import DamageError, Store, StoreError

__all__ = ["DamageError", "Store", "StoreError"]
