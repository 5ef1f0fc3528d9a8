"""Finding labelled objects: a small taught head on frozen backbones."""
