"""Train a small model on your own conversations, and suggest several different replies to a message."""

import argparse
import importlib
import sys
from collections.abc import Sequence

COMMANDS = {
    "train": "train a model and export it",
    "reply": "suggest replies to messages or conversations",
    "chat": "suggest replies in an interactive conversation",
    "export": "export a run as a new SavedModel version",
    "evaluate": "score models, or files of replies, against references",
    "experiment": "train and evaluate systems over several seeds, and write one table",
    "rate": "write blind rating sheets, or score completed ones",
    "preview": "show how a corpus is parsed, cleaned and redacted",
}


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="latent-chat", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(arguments[:1]).command  # Each command's module parses the other arguments.
    importlib.import_module(f"latent_chat.{command}").main(arguments[1:])


if __name__ == "__main__":
    main()
