"""The machinery of the book: what a chapter calls, and what runs the chapters."""
