"""The options for reading a corpus, and their command-line flags."""

import argparse
from dataclasses import dataclass

from latent_chat.errors import InputError

FORMATS = (
    *("tsv", "csv", "xlsx", "parquet", "json", "jsonl", "yaml"),
    *("parallel", "dailydialog", "cornell", "personachat", "conv", "srt", "mbox", "transcript"),
)
# Layouts that have a name of their own, with their container format. The keys in the file distinguish them.
LAYOUTS = {"openai": "json", "sharegpt": "json", "convokit": "json", "lccc": "json", "chatterbot": "yaml"}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise detected from a file's content, and the speakers whose turns are replies."""

    format: str | None = None
    columns: tuple[str, ...] | None = None
    encoding: str | None = None
    reply_as: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS, *LAYOUTS):
            raise InputError(f"--format {self.format!r} is unknown; choose from {', '.join([*FORMATS, *LAYOUTS])}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding {self.encoding!r} is unknown; try utf-8, utf-16, gbk or cp1252") from None

    def serialize(self) -> str:
        """Returns the text that a corpus's fingerprint hashes.

        Stored runs resume only if it stays the same, so a new option may appear in it only when it is set.
        """
        return (
            f"ReadOptions(format={self.format!r}, columns={self.columns!r}, encoding={self.encoding!r}, "
            f"reply_as={self.reply_as!r})"
        )


def add_read_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that every command with a corpus takes."""
    group = parser.add_argument_group("reading a corpus")
    group.add_argument(
        "--format",
        type=str.lower,
        help=f"one of {', '.join([*FORMATS, *LAYOUTS])} (default: detected from the content)",
    )
    group.add_argument(
        "--columns",
        type=_split_names,
        metavar="NAMES",
        action="extend",
        help="QUERY,REPLY for pairs, CONVERSATION,SPEAKER,TEXT[,TIME] for a chat log, or FIELD=NAME; a name is a "
        "header or a column number from 1",
    )
    group.add_argument("--encoding", help="such as utf-8, gbk or cp1252 (default: detected from the content)")
    group.add_argument(
        "--reply-as",
        type=_split_names,
        action="extend",
        metavar="NAMES",
        help="the speakers or roles whose turns are replies, separated by commas (default: the agents, else everyone)",
    )


def parse_read_options(arguments: argparse.Namespace) -> ReadOptions:
    """Returns the options given by the flags of `add_read_arguments`."""
    columns, reply_as = (tuple(names or ()) or None for names in (arguments.columns, arguments.reply_as))
    return ReadOptions(arguments.format, columns, arguments.encoding, reply_as)


def _split_names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))
