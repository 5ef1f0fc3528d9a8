"""Labelled folders, and the pictures in them that can be taught from."""
