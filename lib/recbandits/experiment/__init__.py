"""Running policies in a world, tuning them, and reading the results."""
