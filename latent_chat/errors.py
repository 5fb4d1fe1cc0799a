"""The exception for invalid user input."""


class InputError(ValueError):
    """A file, setting or argument is invalid. A command prints only the message, so it must name the cause."""
