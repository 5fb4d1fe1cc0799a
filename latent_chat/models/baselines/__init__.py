"""The baselines of the two papers."""
