"""Word vectors and word statistics that initialize a model."""
