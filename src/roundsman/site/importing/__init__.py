"""Cameras and points from a spreadsheet."""
