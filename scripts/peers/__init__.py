"""Attentional GRU encoder-decoders of other toolkits, each run through its own trainer and decoder.

A peer's module defines how to install and train the toolkit. Run as `python -m peers.NAME` in the toolkit's virtual
environment, it imports the toolkit and times decoding. The working directory must contain the corpus and `job.json`.
"""

import json
import os
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from timing import measure_latency_ms

PROJECT_NAME = "latent-chat"
BATCH_SIZE, QUERY_TOKENS, REPLY_TOKENS = 64, 12, 8
# The batch size and the beam size of each workload.
WORKLOADS = {"1 greedy": (1, 1), "1 beam 10": (1, 10), "64 greedy": (64, 1), "32 beam 10": (32, 10)}
SINGLE_THREAD_ENVIRONMENT = {"TF_NUM_INTRAOP_THREADS": "1", "OMP_NUM_THREADS": "1"}
SECONDS_PER_WORKLOAD = 0.25
RESULT_PREFIX = "Times:"  # Distinguishes result lines from a toolkit's own output.

Decoder = Callable[[list[str]], list[str]]
DecoderFactory = Callable[[int, int], Decoder]  # Takes the batch size and the beam size.


class Job(NamedTuple):
    embedding_size: int
    hidden_size: int
    steps: int
    words: list[str]  # The vocabulary without its special tokens.
    shortlist_size: int  # Equal to latent-chat's.
    queries: list[str]  # Each has QUERY_TOKENS tokens.

    @classmethod
    def read(cls, directory: Path = Path()) -> "Job":
        return cls(*json.loads((directory / "job.json").read_text()))


def write_vocabulary(directory: Path, job: Job, *special_tokens: str) -> None:
    (directory / "vocabulary.txt").write_text("".join(f"{word}\n" for word in (*special_tokens, *job.words)))


def select_threading(name: str, create_decoder: DecoderFactory) -> dict[str, DecoderFactory]:
    """Under `SINGLE_THREAD_ENVIRONMENT`, splits each batch between two concurrent calls, as latent-chat does."""

    def create_split_decoder(batch_size: int, beam_size: int) -> Decoder:
        half_size, executor = max(batch_size // 2, 1), ThreadPoolExecutor(1)
        # A model may hold state during a call, so each thread has its own.
        decode_first, decode_second = create_decoder(half_size, beam_size), create_decoder(half_size, beam_size)

        def decode_halves(queries: list[str]) -> list[str]:
            second_half = executor.submit(decode_second, queries[half_size:])
            return decode_first(queries[:half_size]) + second_half.result()

        return decode_first if batch_size == 1 else decode_halves

    if SINGLE_THREAD_ENVIRONMENT.items() <= os.environ.items():
        return {f"{name}, one thread an op": create_split_decoder}
    return {name: create_decoder}


def run_timing_worker(
    factories: dict[str, DecoderFactory], queries: list[str], tokenize: Callable[[str], list] = str.split
) -> None:
    """For each line of standard input, times every workload of every system and prints the latencies as JSON."""
    query_stream = cycle(queries)

    def create_workload(decode: Decoder, batch_size: int) -> Callable[[], object]:
        def decode_batch() -> list[str]:
            return decode(list(islice(query_stream, batch_size)))

        lengths = [len(tokenize(reply)) for _ in range(5) for reply in decode_batch()]
        if statistics.median(lengths) not in (REPLY_TOKENS - 1, REPLY_TOKENS):  # The last token may be EOS.
            raise RuntimeError(f"expected replies of {REPLY_TOKENS} tokens, but their lengths are {lengths}")
        return decode_batch

    workloads_by_system = {
        system: {
            name: create_workload(create_decoder(batch_size, beam_size), batch_size)
            for name, (batch_size, beam_size) in WORKLOADS.items()
        }
        for system, create_decoder in factories.items()
    }
    for _ in sys.stdin:
        latencies = {
            system: {name: measure_latency_ms(workload, SECONDS_PER_WORKLOAD) for name, workload in workloads.items()}
            for system, workloads in workloads_by_system.items()
        }
        print(RESULT_PREFIX, json.dumps(latencies), flush=True)
