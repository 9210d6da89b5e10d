"""Ratings in, item and user vectors out."""
