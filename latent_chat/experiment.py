"""Train and evaluate the systems of a TOML file for each seed, and write one table. The same command resumes."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

from latent_chat.command import Parser
from latent_chat.corpus import Corpus
from latent_chat.evaluation.cases import read_evaluation_set, read_training_pairs
from latent_chat.startup import import_keras

logger = logging.getLogger("latent_chat.experiment")


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser("experiment", __doc__)
    parser.add_argument("file", type=Path, metavar="FILE.toml", help="see docs/experiments.md")
    parser.add_argument("--out", required=True, type=Path, metavar="DIRECTORY", help="for the runs and the results")
    parser.add_argument(
        "--data", type=Path, metavar="DIRECTORY", help="the base of relative paths (default: the file's directory)"
    )
    parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="overrides the file's seeds")
    parser.run(_run_experiment, argv)


def _run_experiment(arguments: argparse.Namespace) -> None:
    from latent_chat.evaluation.experiment.result_files import write_results
    from latent_chat.evaluation.experiment.runner import run_systems
    from latent_chat.evaluation.experiment.specification import read_experiment

    experiment = read_experiment(arguments.file, arguments.data, arguments.seeds)
    train = Corpus(experiment.data.train, experiment.data.read_options)
    test = Corpus(experiment.data.test, experiment.data.read_options, borrowed=True)
    evaluation_set = read_evaluation_set(test, experiment.evaluation.limit)
    training = read_training_pairs(evaluation_set, test, train)
    arguments.out.mkdir(parents=True, exist_ok=True)
    systems = run_systems(experiment, evaluation_set, arguments.out / "runs")

    import_keras()
    from latent_chat.evaluation.redaction import create_redactor
    from latent_chat.evaluation.report.page import write_report
    from latent_chat.evaluation.scoring import score_systems

    table = score_systems(
        systems,
        evaluation_set,
        str(experiment.data.test),
        training,
        vectors_path=experiment.evaluation.vectors,
        tokens=experiment.evaluation.tokens,
    )
    print(write_results(experiment, table, arguments.out))
    redactor = create_redactor(systems, test, train, evaluation_set.language)
    write_report(table, evaluation_set, redactor, arguments.out)
    logger.info(f"Wrote results.md, results.csv, results.tex, scores.csv and index.html to {arguments.out}")


if __name__ == "__main__":
    main()
