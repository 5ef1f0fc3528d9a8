"""A site: its settings, the watchers of its cameras, its alarms and its store."""
