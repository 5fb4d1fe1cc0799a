"""Reads files into conversations. `docs/data.md` describes the formats."""

from latent_chat.corpus.conversation import Conversation, Turn
from latent_chat.corpus.messages import parse_messages, read_queries
from latent_chat.corpus.options import ReadOptions, add_read_arguments, parse_read_options
from latent_chat.corpus.reader import Corpus

__all__ = [
    "Conversation",
    "Corpus",
    "ReadOptions",
    "Turn",
    "add_read_arguments",
    "parse_messages",
    "parse_read_options",
    "read_queries",
]
