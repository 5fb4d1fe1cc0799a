"""The special token ids that start every vocabulary. No input text can spell a special token."""

PAD = 0
UNKNOWN = 1
START = 2
END = 3
REDACTED = 4  # PII in tokenizer version 1. Version 2 uses slots such as "[number]", which are ordinary tokens.
FIRST_WORD = 5

TOKENIZER_VERSION = 2
"""The version of the tokenization rules for new vocabularies. A stored vocabulary keeps its own."""
