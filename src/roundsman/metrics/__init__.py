"""Scores, intervals and thresholds."""
