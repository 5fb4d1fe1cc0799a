"""Trains in each precision on this machine's GPUs, or else its CPU, and prints speed, perplexity and memory.

Peak memory is read at the first and at the last validation, so a leak appears as growth between them.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from measuring import measure_command, print_table, read_metrics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["dcvae", "vad", "seq2seq"])
    parser.add_argument("--precisions", nargs="+", default=["float32", "float16", "bfloat16"])
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("train_arguments", nargs="*", metavar="ARGUMENT", help="after --, more arguments for `train`")
    arguments = parser.parse_args()
    table = []
    for model, precision in itertools.product(arguments.models, arguments.precisions):
        with tempfile.TemporaryDirectory() as run:
            options = f"--set=precision={precision}", "--set=patience=0", f"--steps={arguments.steps}"
            measurement = measure_command("train", "--model", model, "--out", run, *options, *arguments.train_arguments)
            rows = read_metrics(Path(run))
        print(measurement.stderr_chunks[0][1], end="")  # names the device
        table.append(
            {
                "Model": model,
                "Precision": precision,
                "Words a second": f"{rows[-1]['words_per_s']:,.0f}",
                "Perplexity": f"{rows[-1]['valid_perplexity']:.1f}",
                "Skipped steps": rows[-1]["skipped_steps"],
                "Peak MB, first and last validation": f"{rows[0]['peak_memory_mb']:,}, {rows[-1]['peak_memory_mb']:,}",
            }
        )
    print_table(table)


if __name__ == "__main__":
    main()
