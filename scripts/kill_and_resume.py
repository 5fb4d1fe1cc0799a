"""Kills training with SIGKILL at random times, resumes it, and compares the result with an uninterrupted run.

Arguments after `--` are passed to `latent-chat train`. They must include --steps and must not include --out.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import build_command, measure_command, read_metrics

STARTUP_KILL_FRACTION = 0.2  # of the kills come before the process has written a checkpoint


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("train_arguments", nargs="+", metavar="ARGUMENT")
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as directory:
        expected_run, killed_run = Path(directory, "uninterrupted"), Path(directory, "killed")
        measure_command("train", *arguments.train_arguments, "--out", expected_run)
        first_row, *_, last_row = read_metrics(expected_run)
        startup_seconds = first_row["seconds"] + 5
        seconds_per_kill = (last_row["seconds"] - first_row["seconds"]) / arguments.kills
        command = build_command("train", *arguments.train_arguments, "--out", killed_run)
        for kill_number in range(1, arguments.kills + 1):
            previous_checkpoint = find_newest_checkpoint(killed_run)
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                if rng.random() < STARTUP_KILL_FRACTION:
                    time.sleep(rng.uniform(0, startup_seconds))
                else:
                    while find_newest_checkpoint(killed_run) == previous_checkpoint and process.poll() is None:
                        time.sleep(0.005)
                    time.sleep(rng.uniform(0, seconds_per_kill / 2))
                if process.poll() is not None:
                    sys.exit(f"the run ended before kill {kill_number}: increase --steps, or decrease validate_every")
                process.kill()
            print(f"kill {kill_number}: the newest checkpoint is {find_newest_checkpoint(killed_run)}", flush=True)
        measure_command("train", *arguments.train_arguments, "--out", killed_run)
        compare_runs(expected_run, killed_run)


def find_newest_checkpoint(run: Path) -> str | None:
    return max((path.name for path in run.glob("checkpoints/*.npz")), default=None)


def compare_runs(expected_run: Path, actual_run: Path) -> None:
    """Exits with a message at the first difference."""
    for file_name in f"checkpoints/{find_newest_checkpoint(expected_run)}", "best.npz":
        with np.load(expected_run / file_name) as expected, np.load(actual_run / file_name) as actual:
            names = [name for name in expected if name != "note"]
            if differing_names := [name for name in names if not np.array_equal(expected[name], actual[name])]:
                sys.exit(f"{file_name} differs in {', '.join(differing_names)}")
        print(f"{file_name}: all {len(names)} arrays are identical")
    expected_curve, actual_curve = (
        [(row["step"], row.get("valid_perplexity")) for row in read_metrics(run)] for run in (expected_run, actual_run)
    )
    if actual_curve != expected_curve:
        sys.exit("metrics.jsonl differs")


if __name__ == "__main__":
    main()
