"""Train a model, export its best weights and print sample replies. Repeating the command resumes the run."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import latent_chat
from latent_chat.command import Parser
from latent_chat.config import MODEL_NAMES, Settings
from latent_chat.corpus.options import add_read_arguments, parse_read_options
from latent_chat.options import add_setting_arguments, parse_setting_overrides
from latent_chat.reply_output import print_replies

_SETTING_FLAGS = "model", "preset", "seed"
_FIT_FLAGS = "data", "valid", "out", "export_to", "steps", "epochs", "minutes", "vectors", "init"


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser("train", __doc__)
    parser.add_argument(
        "--model", metavar="M", help=f"{', '.join(MODEL_NAMES)} or package.module:Class (default: dcvae)"
    )
    parser.add_argument(
        "--data",
        type=Path,
        nargs="+",
        action="extend",
        metavar="PATH",
        help="files or directories (default: a corpus of everyday chat)",
    )
    parser.add_argument(
        "--valid", type=Path, metavar="PATH", help="validation data (default: conversations held out from --data)"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run directory (default: runs/MODEL)")
    parser.add_argument(
        "--export-to", type=Path, metavar="DIR", help="the export directory (default: saved_models/MODEL, or in --out)"
    )
    length = parser.add_mutually_exclusive_group()
    length.add_argument(
        "--steps", type=int, metavar="N", help="train until step N (default: about four minutes' worth on two cores)"
    )
    length.add_argument("--epochs", type=float, metavar="N", help="train for N passes over the data")
    length.add_argument("--minutes", type=float, metavar="N", help="train for N minutes")
    parser.add_argument("--seed", type=int, metavar="N", help="the random seed (default: 0)")
    parser.add_argument("--vectors", type=Path, metavar="FILE", help="initial GloVe or word2vec vectors")
    parser.add_argument("--init", type=Path, metavar="RUN", help="a run directory to fine-tune")
    parser.add_argument("--preset", metavar="P", help="small (the default), vad-paper or dcvae-paper")
    add_setting_arguments(parser)
    add_read_arguments(parser)
    parser.run(_run_training, argv)


def _run_training(arguments: argparse.Namespace) -> None:
    flags = vars(arguments)
    overrides = parse_setting_overrides(arguments)
    overrides |= {name: flags[name] for name in _SETTING_FLAGS if flags[name] is not None}
    Settings.parse(overrides)  # Rejects a setting named like an argument of `fit`, such as `steps`.
    result = latent_chat.fit(
        read=parse_read_options(arguments), **{name: flags[name] for name in _FIT_FLAGS}, **overrides
    )
    for message, replies in result.stream(result.sample_messages):
        print_replies(message, replies)


if __name__ == "__main__":
    main()
