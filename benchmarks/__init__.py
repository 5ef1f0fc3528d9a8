"""Accuracy and speed on public data, beside peers run in the same invocation: `python -m benchmarks DATA`."""
