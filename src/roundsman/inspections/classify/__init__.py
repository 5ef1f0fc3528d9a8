"""Classifying pictures, or their zones or tiles, by frozen features and a linear discriminant."""
