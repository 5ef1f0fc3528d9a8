"""Reading components' temperatures from thermal frames, and grading them."""
