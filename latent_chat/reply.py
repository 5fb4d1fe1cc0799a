"""Suggest replies to each message or conversation, best first."""

import argparse
import itertools
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import latent_chat
from latent_chat.command import Parser
from latent_chat.errors import InputError
from latent_chat.files.terminal import format_json_row
from latent_chat.options import add_reply_arguments, parse_reply_options
from latent_chat.reply_output import print_replies

if TYPE_CHECKING:
    from latent_chat.suggestion.replier import Query, Suggestions


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser("reply", __doc__)
    add_reply_arguments(parser)
    parser.add_argument("texts", nargs="*", default=[], metavar="TEXT", help="messages, each answered on its own")
    parser.add_argument(
        "--input",
        metavar="FILE",
        help='one message per line, or JSON Lines with "query" or "messages"; - is standard input',
    )
    parser.add_argument("--encoding", help="the text encoding of --input (default: detected)")
    parser.add_argument("--json", action="store_true", help="print one JSON row per input")
    parser.run(_run_reply, argv)


def _run_reply(arguments: argparse.Namespace) -> None:
    from latent_chat.corpus.messages import read_queries
    from latent_chat.suggestion.replier import get_last_message

    if not arguments.texts and arguments.input is None:
        raise InputError("give a message, or --input FILE")
    options = parse_reply_options(arguments)
    file_queries = () if arguments.input is None else read_queries(arguments.input, arguments.encoding)
    replier = latent_chat.load(arguments.model)
    for query, suggestions in replier.stream(itertools.chain(arguments.texts, file_queries), **options):
        last_message = get_last_message(query)
        if arguments.json:
            print(format_json_row(_build_row(last_message, query, suggestions)))
        else:
            print_replies(last_message, suggestions)


def _build_row(last_message: str, query: "Query", suggestions: "Suggestions") -> dict[str, Any]:
    row: dict[str, Any] = {"query": last_message}
    if not isinstance(query, str):
        row["messages"] = query
    row |= {"replies": [asdict(reply) for reply in suggestions], "confidence": suggestions.confidence}
    if suggestions.truncated:
        row["truncated"] = True
    return row


if __name__ == "__main__":
    main()
