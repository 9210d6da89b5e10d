"""Fitting a low-rank matrix to scattered observations, without ever forming it."""
