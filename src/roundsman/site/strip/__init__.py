"""A strip that arrives as consecutive line-scan blocks, and the map of each coil."""
