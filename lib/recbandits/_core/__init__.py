"""The definitions that the plain and the compiled policies share."""
