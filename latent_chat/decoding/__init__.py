"""Beam search, and the constraints that it applies as logit masks."""
