"""Finding flaws by how far each patch lies from what good parts show at that place."""
