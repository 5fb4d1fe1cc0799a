"""Trains a model on a prepared corpus: batches, the schedule, the training loop and its callbacks."""
