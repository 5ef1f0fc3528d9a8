"""Panels on the page of a point that watches a paint line or a strip."""
