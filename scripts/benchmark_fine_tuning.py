"""Compares fine-tuning a Self-dialogue run on 2,000 DailyDialog pairs with training on those pairs from scratch.

The unknown token is easy to predict, so a smaller vocabulary lowers the perplexity. The fair comparison is the row
with the same words, which starts from a Self-dialogue run of one step.
"""

import argparse
import random
import tempfile
from pathlib import Path

from measuring import measure_command, print_table, read_best_metrics

from latent_chat.corpus import Corpus
from latent_chat.storage.run_directory import RunDirectory

PAIR_COUNT = 2000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory with dailydialog/ and self_dialogue/")
    parser.add_argument("--steps", type=int, default=4000, help="the length of the Self-dialogue run")
    arguments = parser.parse_args()
    dailydialog = arguments.data / "dailydialog"
    pairs = [pair for conversation in Corpus(dailydialog / "train.tsv.gz") for pair in conversation.pairs]
    with tempfile.TemporaryDirectory() as directory:
        sample_file, base_run, untrained_run = (Path(directory, name) for name in ("sample.tsv", "base", "untrained"))
        sample = random.Random(0).sample(pairs, PAIR_COUNT)
        sample_file.write_text("".join(f"{query}\t{reply}\n" for query, reply in sample), "utf-8")
        for run, steps in (base_run, arguments.steps), (untrained_run, 1):
            measure_command("train", "--data", arguments.data / "self_dialogue", "--steps", steps, "--out", run)
        variants = {
            "From scratch": (),
            "From scratch, with the same words": ("--init", untrained_run, "--set=learning_rate=0.004"),
            "Fine-tuned": ("--init", base_run),
        }
        table = []
        for name, options in variants.items():
            run, data_options = Path(directory, name), ("--data", sample_file, "--valid", dailydialog / "valid.tsv")
            measurement = measure_command("train", *data_options, "--out", run, *options)
            ((_, unknown_match),) = measurement.find_log_matches(r"(\S+%) of validation")
            table.append(
                {
                    "Run": name,
                    "Vocabulary": f"{len(RunDirectory(run).vocabulary):,}",
                    "Unknown words": unknown_match[1],
                    "Perplexity": f"{read_best_metrics(run)['valid_perplexity']:.1f}",
                }
            )
            print(f"{name}:\n{measurement.stdout}")
    print_table(table)


if __name__ == "__main__":
    main()
