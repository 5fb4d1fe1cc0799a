"""Experiments: systems trained with several seeds and compared in one table. See `docs/experiments.md`."""
