"""Writing and loading SavedModels."""
