"""Learning a prior from the users served so far."""
