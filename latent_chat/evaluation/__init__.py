"""Automatic metrics (`docs/evaluation.md`), human ratings (`docs/rating.md`) and experiments over several seeds."""
