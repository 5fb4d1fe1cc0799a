"""Score models, or other systems' replies, against the replies that people wrote."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from latent_chat.command import Parser
from latent_chat.corpus import Corpus, parse_read_options
from latent_chat.errors import InputError
from latent_chat.evaluation.arguments import add_system_arguments, parse_positive_integer
from latent_chat.evaluation.cases import read_evaluation_set, read_training_pairs
from latent_chat.files.terminal import format_json_row
from latent_chat.startup import import_keras

logger = logging.getLogger("latent_chat.evaluate")


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser("evaluate", __doc__)
    add_system_arguments(parser)
    parser.add_argument(
        "--train",
        metavar="PATH",
        help="the corpus for word vectors and frequencies, RUBER's scorer and random replies "
        "(default: the train split of --data; without one, the metrics that need it are omitted)",
    )
    parser.add_argument("--vectors", type=Path, metavar="FILE", help="GloVe or word2vec, for the embedding metrics")
    parser.add_argument("-n", type=int, default=5, help="replies for each query (default: 5)")
    parser.add_argument("--limit", type=parse_positive_integer, metavar="N", help="score only the first N queries")
    parser.add_argument(
        "--tokens",
        choices=["words", "spaces"],
        default="words",
        help="spaces: compute BLEU, distinct-n and length on the tokens of tokenized references (default: words)",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON row for each system")
    parser.add_argument("--report", type=Path, metavar="DIR", help="also write DIR/index.html")
    parser.run(_run_evaluation, argv)


def _run_evaluation(arguments: argparse.Namespace) -> None:
    from latent_chat.evaluation.systems import SystemSpecs

    specs = SystemSpecs(arguments.models, arguments.replies, arguments.n, arguments.temperature, arguments.seed)
    if arguments.vectors and not arguments.vectors.is_file():
        raise InputError(f"--vectors {arguments.vectors}: no such file")
    data = Corpus(arguments.data, parse_read_options(arguments))
    train = None if arguments.train is None else Corpus(arguments.train, data.options, borrowed=True)
    evaluation_set = read_evaluation_set(data, arguments.limit)
    training = read_training_pairs(evaluation_set, data, train)
    if arguments.report:
        arguments.report.mkdir(parents=True, exist_ok=True)  # An invalid path fails before the slow work.
    systems = specs.collect_replies(evaluation_set)

    import_keras()
    from latent_chat.evaluation.redaction import create_redactor
    from latent_chat.evaluation.report.page import write_report
    from latent_chat.evaluation.scoring import score_systems

    table = score_systems(
        systems,
        evaluation_set,
        arguments.data,
        training,
        vectors_path=arguments.vectors,
        tokens=arguments.tokens,
        seed=arguments.seed,
    )
    print("\n".join(map(format_json_row, table.iter_records())) if arguments.json else table.format_text())
    if arguments.report:
        redactor = create_redactor(systems, data, train, evaluation_set.language, arguments.private)
        logger.info(f"Wrote {write_report(table, evaluation_set, redactor, arguments.report)}")


if __name__ == "__main__":
    main()
