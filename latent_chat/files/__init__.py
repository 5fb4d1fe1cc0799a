"""File input and output that is independent of any corpus format."""
