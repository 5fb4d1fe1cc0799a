"""The command-line arguments that `evaluate` and `rate write` share."""

import argparse
from pathlib import Path

from latent_chat.corpus import add_read_arguments


def add_system_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments that select the systems, the data and the privacy setting."""
    parser.add_argument("models", nargs="*", default=[], type=Path, metavar="MODEL", help="run directories or exports")
    parser.add_argument(
        "--replies",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="FILE",
        help="other systems' output: a reply per line, QUERY<TAB>REPLY, n-best lists or JSON Lines",
    )
    parser.add_argument(
        "--data",
        required=True,
        metavar="PATH",
        help='any corpus, or JSON Lines of {"messages", "responses"} or {"query", "responses"}',
    )
    parser.add_argument("--temperature", type=float, metavar="T", help="for the models (default: each model's own)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the seed of all sampling (default: 0)")
    parser.add_argument(
        "--private",
        action=argparse.BooleanOptionalAction,
        help="redact the text quoted in the report or the sheets (default: if a model was trained with private=true)",
    )
    add_read_arguments(parser)


def parse_positive_integer(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {text!r}")
    return int(text)
