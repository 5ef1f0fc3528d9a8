"""Files that hold temperatures."""
