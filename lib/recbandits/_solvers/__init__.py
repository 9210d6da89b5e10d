"""Optimisation problems that policies and worlds solve: sets, low-rank fits and plans."""
