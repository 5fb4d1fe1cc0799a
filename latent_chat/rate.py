"""Write blinded rating sheets for people, and score the filled sheets."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from latent_chat.command import Parser
from latent_chat.corpus import Corpus, parse_read_options
from latent_chat.errors import InputError
from latent_chat.evaluation.arguments import add_system_arguments, parse_positive_integer
from latent_chat.evaluation.cases import read_evaluation_set
from latent_chat.files.terminal import format_json_row

logger = logging.getLogger("latent_chat.rate")

SHEET_DIRECTORY_NAME = "sheets"
DEFAULT_QUERY_COUNTS = {"pairwise": 100, "scale": 300}  # As in the VAD and the DCVAE paper.
CAPTIONS = {
    "pairwise": "Fractions of all ratings. The t-test is over the queries, of wins minus losses.",
    "scale": "Quality is from 1 to 3 points. The paired t-test is over the queries, against the first system.",
}


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    subcommands = {"write": _run_write_command, "score": _run_score_command}
    parser = Parser("rate", __doc__)
    parser.add_argument("subcommand", choices=subcommands, help="each has its own --help")
    subcommands[parser.parse_args(arguments[:1]).subcommand](arguments[1:])


def _run_write_command(argv: Sequence[str]) -> None:
    parser = Parser("rate write", "Write a shuffled spreadsheet for each rater, and the key that unblinds them.")
    add_system_arguments(parser)
    parser.add_argument(
        "--train", metavar="PATH", help="the training corpus, from which redaction learns which wording is shared"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new directory for the study")
    parser.add_argument(
        "--study",
        choices=DEFAULT_QUERY_COUNTS,
        default="scale",
        help="scale: 1 to 3 points for each reply (the default); pairwise: the first system against each other one",
    )
    parser.add_argument(
        "--raters", type=parse_positive_integer, default=3, metavar="N", help="the number of sheets (default: 3)"
    )
    parser.add_argument(
        "--queries",
        type=parse_positive_integer,
        metavar="N",
        help="the number of queries to sample (default: 300 for scale, 100 for pairwise)",
    )
    parser.run(_write_study, argv)


def _run_score_command(argv: Sequence[str]) -> None:
    parser = Parser("rate score", "Score the filled sheets of a study.")
    parser.add_argument("study", type=Path, metavar="DIR", help="the --out directory of `rate write`")
    parser.add_argument(
        "sheets", nargs="*", default=[], type=Path, metavar="SHEET", help="files or directories (default: DIR)"
    )
    parser.add_argument("--json", action="store_true", help="print each row as JSON")
    parser.run(_score_study, argv)


def _write_study(arguments: argparse.Namespace) -> None:
    from latent_chat.evaluation.rating.sheets import write_sheet
    from latent_chat.evaluation.rating.study import KEY_FILE_NAME, design_study
    from latent_chat.evaluation.redaction import create_redactor
    from latent_chat.evaluation.systems import SystemSpecs

    key_path, sheet_directory = arguments.out / KEY_FILE_NAME, arguments.out / SHEET_DIRECTORY_NAME
    specs = SystemSpecs(arguments.models, arguments.replies, 1, arguments.temperature, arguments.seed)
    if arguments.study == "pairwise" and len(specs.paths) < 2:
        raise InputError("a pairwise study needs two systems or more")
    if key_path.exists() or any(sheet_directory.glob("*")):
        raise InputError(f"{arguments.out} already contains a study, which may have answers; give another --out")
    data = Corpus(arguments.data, parse_read_options(arguments))
    train = None if arguments.train is None else Corpus(arguments.train, data.options, borrowed=True)
    query_count = arguments.queries or DEFAULT_QUERY_COUNTS[arguments.study]
    evaluation_set = read_evaluation_set(data).sample_cases(query_count, arguments.seed)
    cases, systems = evaluation_set.cases, specs.collect_replies(evaluation_set)
    if redactor := create_redactor(systems, data, train, evaluation_set.language, arguments.private):
        cases, systems = redactor.redact_samples(cases, systems)
    study = design_study(arguments.study, systems, cases, arguments.raters, arguments.seed)
    sheet_directory.mkdir(parents=True, exist_ok=True)
    key_path.write_text(study.model_dump_json(), encoding="utf-8")
    for rater in range(1, arguments.raters + 1):
        sheet_path = sheet_directory / f"rater-{rater}.xlsx"
        write_sheet(study, rater, sheet_path)
        print(sheet_path)
    logger.info(f"Each sheet has {len(study.items):,} rows. Give each rater one, and withhold {key_path}.")


def _score_study(arguments: argparse.Namespace) -> None:
    from tabulate import tabulate

    from latent_chat.evaluation.rating.answers import read_answers
    from latent_chat.evaluation.rating.results import compute_results
    from latent_chat.evaluation.rating.study import read_study

    study = read_study(arguments.study)
    rows = compute_results(study, read_answers(study, arguments.sheets or [arguments.study]))
    if arguments.json:
        print(*map(format_json_row, rows), sep="\n")
    else:
        float_formats = [".2g" if name == "p" else ".3f" for name in rows[0]]
        print(tabulate(rows, "keys", floatfmt=float_formats), CAPTIONS[study.kind], sep="\n\n")


if __name__ == "__main__":
    main()
