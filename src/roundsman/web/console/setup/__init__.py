"""The engineer's pages: setting up cameras and points, teaching, importing, trying a picture, and users."""
