"""What the demo plant looks like."""
