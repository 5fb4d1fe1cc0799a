"""The stored formats: run directories, checkpoints, export directories and model cards."""
