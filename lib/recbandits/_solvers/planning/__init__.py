"""Rewards that depend on the last few actions, and planning under them."""
