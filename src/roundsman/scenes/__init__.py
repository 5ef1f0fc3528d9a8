"""Renderers with exact truth, for teaching, tests and the demo."""
