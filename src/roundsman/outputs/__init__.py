"""Results and alarms out, and plant signals in."""
