"""A simulated plant, watched through the same code as a real one; and the simulated cameras that tests use too."""
