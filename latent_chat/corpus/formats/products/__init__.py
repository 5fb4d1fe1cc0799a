"""The JSON formats of help desks and chat applications, described as data."""
