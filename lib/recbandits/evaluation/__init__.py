"""Comparing policies on held-out users of real ratings."""
