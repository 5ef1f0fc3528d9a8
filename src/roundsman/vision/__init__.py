"""What a picture shows of its view: where it lies, whether it is the same one, and how much detail is visible."""
