"""From a conversation to a list of replies: candidate sources, ranking and selection."""
