"""Runs commands in subprocesses, measures their time and memory, and prints result tables."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple


class Measurement(NamedTuple):
    seconds: float
    peak_gb: float
    stdout: str
    stderr_chunks: list[tuple[float, str]]  # Each chunk with its arrival time, in seconds from the start.

    def find_log_matches(self, pattern: str) -> list[tuple[float, re.Match[str]]]:
        """Returns each match of `pattern` in standard error, with its arrival time."""
        return [(seconds, match) for seconds, chunk in self.stderr_chunks for match in re.finditer(pattern, chunk)]

    def get_seconds_until(self, pattern: str) -> float:
        """Returns the arrival time of the first match of `pattern` in standard error."""
        return self.find_log_matches(pattern)[0][0]


def build_command(*arguments: object) -> list[str]:
    """Returns the command line for `latent-chat ARGUMENTS` under this interpreter."""
    return [sys.executable, "-m", "latent_chat", *map(str, arguments)]


def measure_command(*arguments: object, cwd: Path | None = None) -> Measurement:
    """Runs and measures `latent-chat ARGUMENTS`."""
    return measure_process(build_command(*arguments), cwd)


def measure_process(
    command: Sequence[str | Path], cwd: Path | None = None, environment: Mapping[str, str] = {}
) -> Measurement:
    """Runs `command` with `environment` added to this process's. Exits with its last messages if it fails."""
    start_time = time.monotonic()
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as stdout,
        subprocess.Popen(
            command, cwd=cwd, env={**os.environ, **environment}, stdout=stdout, stderr=subprocess.PIPE
        ) as process,
    ):
        assert process.stderr
        # Read chunks instead of lines, because a progress bar writes no line feed.
        raw_chunks = iter(partial(os.read, process.stderr.fileno(), 2**16), b"")
        chunks = [(time.monotonic() - start_time, chunk.decode(errors="replace")) for chunk in raw_chunks]
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("".join(chunk for _, chunk in chunks[-20:]))
        stdout.seek(0)
        return Measurement(time.monotonic() - start_time, usage.ru_maxrss / 2**20, stdout.read(), chunks)


def call_in_subprocess[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Keeps TensorFlow out of this process, whose memory would count towards the peak of each later subprocess."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def read_metrics(run_directory: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (run_directory / "metrics.jsonl").read_text().splitlines()]


def read_best_metrics(run_directory: Path) -> dict[str, Any]:
    """Returns the row of `metrics.jsonl` with the lowest validation perplexity."""
    validated_rows = (row for row in read_metrics(run_directory) if "valid_perplexity" in row)
    return min(validated_rows, key=lambda row: row["valid_perplexity"])


def print_table(rows: list[dict[str, Any]], last: str | None = None) -> None:
    """Prints `rows` as a Markdown table, with the column named `last` on the right."""
    columns = sorted(dict.fromkeys(column for row in rows for column in row), key=lambda column: column == last)
    for cells in [columns, ["---"] * len(columns), *([row.get(column, "") for column in columns] for row in rows)]:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
