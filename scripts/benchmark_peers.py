"""Trains and times Marian, OpenNMT-tf, JoeyNMT and latent-chat's seq2seq with the same tokens, sizes and batches.

It installs each peer into its own virtual environment, takes about 30 minutes on two cores, and needs an otherwise
idle machine.
"""

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import timeit
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from subprocess import PIPE
from types import ModuleType
from typing import NamedTuple

import numpy as np
from measuring import call_in_subprocess, measure_command, measure_process, print_table, read_metrics
from peers import (
    PROJECT_NAME,
    QUERY_TOKENS,
    RESULT_PREFIX,
    SINGLE_THREAD_ENVIRONMENT,
    WORKLOADS,
    Job,
    joey,
    marian,
    opennmt_tf,
)

from latent_chat.config import TextSettings
from latent_chat.corpus import Corpus
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.text.prepared import prepare
from latent_chat.text.tokens import FIRST_WORD


class ModelSize(NamedTuple):
    embedding_size: int
    hidden_size: int
    vocabulary_size: int
    steps: dict[str, int]  # By system. A peer takes about five minutes at the small size, and one at the paper's.


MODEL_SIZES = {
    "small": ModelSize(128, 256, 8_000, {"Marian": 900, "OpenNMT-tf": 2200, "JoeyNMT": 1000, PROJECT_NAME: 1200}),
    "paper": ModelSize(300, 512, 15_000, {"Marian": 60, "OpenNMT-tf": 160, "JoeyNMT": 70, PROJECT_NAME: 300}),
}
PEERS = marian, opennmt_tf, joey
MAX_LENGTH, VALID_PAIR_COUNT, VALIDATE_EVERY = 32, 2000, 100
TEXT_SETTINGS = {
    "max_query_length": MAX_LENGTH,
    "max_reply_length": MAX_LENGTH,
    "max_reply_repeats": 0,
    "context_turns": 1,
    "private": False,
}
ROUND_COUNT, WARMUP_ROUND_COUNT = 15, 3
WORKER_ENVIRONMENT = {"PYTHONPATH": str(Path(__file__).resolve().parent)}
PEER_ENVIRONMENT = WORKER_ENVIRONMENT | {
    "MKL_DEBUG_CPU_TYPE": "5",  # Otherwise Marian's MKL does not use AVX2 on an AMD processor.
    "MALLOC_TRIM_THRESHOLD_": str(2**32),  # These three stop glibc from returning freed memory to the system.
    "MALLOC_TOP_PAD_": str(2**26),
    "MALLOC_MMAP_MAX_": "0",
    "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",  # JoeyNMT reloads the checkpoint that it wrote.
    "PYTHONUNBUFFERED": "1",
}


class TrainingResult(NamedTuple):
    words_per_second: float
    learning_curve: list[tuple[float, float]]  # Seconds since the process started, and validation perplexity.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dailydialog", type=Path, help="a directory that contains train.tsv.gz and valid.tsv")
    parser.add_argument("work", type=Path, help="a new output directory for the runs")
    parser.add_argument("--environments", type=Path, help="the directory for the peers' environments (default: WORK)")
    parser.add_argument(
        "--peer-python", default="python3.11", help="OpenNMT-tf supports no later version (default: %(default)s)"
    )
    parser.add_argument("--sizes", nargs="+", choices=MODEL_SIZES, default=list(MODEL_SIZES))
    parser.add_argument("--decoding-only", action="store_true", help="reuse the trained models in WORK")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # Every subprocess inherits these two cores.
    work_directory = arguments.work.resolve()
    work_directory.mkdir(parents=True, exist_ok=arguments.decoding_only)
    environments_directory = (arguments.environments or work_directory).resolve()
    interpreters = {peer: install_peer(peer, environments_directory, arguments.peer_python) for peer in PEERS}
    for split, file_name, max_pairs in ("train", "train.tsv.gz", None), ("valid", "valid.tsv", VALID_PAIR_COUNT):
        pairs = [pair for conversation in Corpus(arguments.dailydialog / file_name) for pair in conversation.pairs]
        lines = [f"{query}\t{reply}\n" for query, reply in pairs if len(reply.split()) < MAX_LENGTH]
        (work_directory / f"{split}.tsv").write_text("".join(lines[:max_pairs]))
    for name in arguments.sizes:
        print(f"\nThe {name} size:\n")
        if not arguments.decoding_only:
            latent_models = ["dcvae", "vad"] if name == "small" else []
            compare_training(MODEL_SIZES[name], work_directory / name, interpreters, latent_models)
        compare_decoding(work_directory / name, interpreters)


def install_peer(peer: ModuleType, directory: Path, base_interpreter: str) -> Path:
    """Installs `peer` into a virtual environment under `directory`, once, and returns its interpreter."""
    environment = directory / peer.__name__.removeprefix("peers.")
    interpreter, marker_file = environment / "bin/python", environment / "installed"
    if not marker_file.exists():
        subprocess.run([base_interpreter, "-m", "venv", environment], check=True)
        for pip_arguments in peer.PIP_ARGUMENTS:
            subprocess.run([interpreter, "-m", "pip", "install", "--quiet", *pip_arguments], check=True)
        marker_file.touch()
    return interpreter


def compare_training(
    size: ModelSize, directory: Path, interpreters: dict[ModuleType, Path], latent_models: list[str]
) -> None:
    lines_by_file, words = call_in_subprocess(tokenize_corpus, directory.parent, size.vocabulary_size)
    candidates = lines_by_file["valid.query"] + lines_by_file["train.query"][:2000]
    in_vocabulary = (query.split() for query in candidates if "<" not in query)
    queries = [" ".join(tokens[-QUERY_TOKENS:]) for tokens in in_vocabulary if len(tokens) >= QUERY_TOKENS]
    result = train_latent_chat("seq2seq", size, directory, size.steps[PROJECT_NAME])
    shortlist_size = RunDirectory(directory / "seq2seq").load_best_weights()[1].shortlist or 0

    peer_results = {}
    for peer in PEERS:
        job = Job(size.embedding_size, size.hidden_size, size.steps[peer.NAME], words, shortlist_size, queries)
        peer_directory = directory / peer.NAME
        peer_directory.mkdir()
        (peer_directory / "job.json").write_text(json.dumps(job))
        for file_name, lines in lines_by_file.items():
            (peer_directory / file_name).write_text("".join(f"{line}\n" for line in lines))
        peer_results[peer.NAME] = train_peer(peer, interpreters[peer], peer_directory, job)

    peer_throughputs = {name: peer_result.words_per_second for name, peer_result in peer_results.items()}
    throughputs = {"Training, reply words a second": result.words_per_second} | {
        f"The same for our {model}": train_latent_chat(model, size, directory, 3 * VALIDATE_EVERY).words_per_second
        for model in latent_models
    }
    rows = [
        format_row(label, throughput, peer_throughputs, ",.0f", higher_is_better=True)
        for label, throughput in throughputs.items()
    ]
    for name, peer_result in peer_results.items():
        peer_seconds, target = peer_result.learning_curve[-1]
        seconds = min((time for time, perplexity in result.learning_curve if perplexity <= target), default=math.inf)
        rows.append(format_row(f"Seconds to perplexity {target:.1f}", seconds, {name: peer_seconds}, ",.0f"))
    print_table(rows, last="Ratio")

    query_token_count, reply_token_count = (
        sum(len(line.split()) + 1 for line in lines_by_file[name]) for name in ("train.query", "train.reply")
    )
    flops = result.words_per_second * count_flops_per_word(directory / "seq2seq", query_token_count / reply_token_count)
    peak_flops = measure_peak_flops()
    print(
        f"\nMatrix products in training: {flops / 1e9:.0f} of {peak_flops / 1e9:.0f} GFLOP/s, {flops / peak_flops:.0%}."
    )
    seconds, perplexity = result.learning_curve[-1]
    print(f"Final perplexity: {perplexity:.1f} after {seconds:.0f} s. Shortlist size: {shortlist_size}.\n")


def compare_decoding(directory: Path, interpreters: dict[ModuleType, Path]) -> None:
    """Times the systems in interleaved rounds, so that drift in the machine's speed affects all of them equally."""
    with ExitStack() as stack:

        def start_worker(
            interpreter: str | Path, module: str, cwd: Path, environment: dict[str, str]
        ) -> subprocess.Popen[str]:
            command, variables = [interpreter, "-m", module], os.environ | environment
            return stack.enter_context(
                subprocess.Popen(command, stdin=PIPE, stdout=PIPE, cwd=cwd, env=variables, text=True)
            )

        workers = [start_worker(sys.executable, "peers.latent_chat_decoder", directory, WORKER_ENVIRONMENT)]
        for peer, threading in [(marian, {}), *itertools.product([opennmt_tf, joey], [{}, SINGLE_THREAD_ENVIRONMENT])]:
            environment = PEER_ENVIRONMENT | threading
            workers.append(start_worker(interpreters[peer], peer.__name__, directory / peer.NAME, environment))
        rounds = [
            {system: latencies for worker in workers for system, latencies in request_latencies(worker).items()}
            for _ in range(WARMUP_ROUND_COUNT + ROUND_COUNT)
        ][WARMUP_ROUND_COUNT:]

    columns = {}
    for workload in WORKLOADS:
        samples = {system: np.array([results[system][workload] for results in rounds]) for system in rounds[0]}
        project_samples = samples.pop(PROJECT_NAME)
        peer_medians = {system: np.median(values) for system, values in samples.items()}
        win_count = (project_samples < np.min(list(samples.values()), axis=0)).sum()
        cells = format_row(workload, np.median(project_samples), peer_medians, ",.1f")
        columns[f"{workload}, ms"] = cells | {"Rounds won": f"{win_count} of {ROUND_COUNT}"}
    labels = [*rounds[0], "Ratio", "Rounds won"]
    print_table([{"": label} | {column: cells[label] for column, cells in columns.items()} for label in labels])


def request_latencies(worker: subprocess.Popen[str]) -> dict[str, dict[str, float]]:
    """Has `worker` run one round, and returns its latencies by system and workload."""
    assert worker.stdout
    print(file=worker.stdin, flush=True)
    for line in worker.stdout:
        if line.startswith(RESULT_PREFIX):
            return json.loads(line.removeprefix(RESULT_PREFIX))
    sys.exit(f"{worker.args!s} failed")


def format_row(
    label: str, value: float, peer_values: dict[str, float], format_spec: str, higher_is_better: bool = False
) -> dict[str, str]:
    """Returns a table row with latent-chat's `value`, the peers' values, and its speedup over the best peer."""
    ratio = value / max(peer_values.values()) if higher_is_better else min(peer_values.values()) / value
    cells = {system: format(number, format_spec) for system, number in ({PROJECT_NAME: value} | peer_values).items()}
    return {"": label, **cells, "Ratio": f"{ratio:.1f}"}


def tokenize_corpus(directory: Path, vocabulary_size: int) -> tuple[dict[str, list[str]], list[str]]:
    """Returns the lines of each `SPLIT.SIDE` file, tokenized as latent-chat trains on them, and the vocabulary."""
    settings = TextSettings.model_validate(TEXT_SETTINGS | {"vocabulary_size": vocabulary_size})
    corpus = prepare(Corpus(directory / "train.tsv"), Corpus(directory / "valid.tsv"), settings, directory / "cache")
    tokens = np.array(corpus.vocabulary.tokens, object)
    lines_by_file = {}
    for split, examples in ("train", corpus.train), ("valid", corpus.valid):
        for side, texts in ("query", examples.queries), ("reply", examples.replies):
            ids, lengths = texts.take(np.arange(len(examples)))
            lines_by_file[f"{split}.{side}"] = [" ".join(row) for row in np.split(tokens[ids], np.cumsum(lengths)[:-1])]
    return lines_by_file, tokens[FIRST_WORD:].tolist()


def train_latent_chat(model: str, size: ModelSize, directory: Path, steps: int) -> TrainingResult:
    settings = TEXT_SETTINGS | {
        "embedding_size": size.embedding_size,
        "encoder_size": size.hidden_size // 2,
        "hidden_size": size.hidden_size,
        "vocabulary_size": size.vocabulary_size,
        "validate_every": VALIDATE_EVERY,
    }
    os.environ["LATENT_CHAT_CACHE"] = str(directory / f"{model}-cache")  # An empty cache, so preprocessing is timed.
    measurement = measure_command(
        *("train", "--model", model, "--out", directory / model, "--steps", steps),
        *("--data", directory.parent / "train.tsv", "--valid", directory.parent / "valid.tsv"),
        *(f"--set={name}={value}" for name, value in settings.items()),
    )
    rows, validations = read_metrics(directory / model), measurement.find_log_matches("validation perplexity")
    learning_curve = [(seconds, row["valid_perplexity"]) for (seconds, _), row in zip(validations, rows, strict=True)]
    return TrainingResult(statistics.harmonic_mean([row["words_per_s"] for row in rows[1:]]), learning_curve)


def train_peer(peer: ModuleType, interpreter: Path, directory: Path, job: Job) -> TrainingResult:
    """The reported time ends at the peer's last training step, so it excludes validation."""
    measurement = measure_process([interpreter, *peer.prepare_training(directory, job)], directory, PEER_ENVIRONMENT)
    throughput_matches = measurement.find_log_matches(peer.THROUGHPUT_PATTERN)
    _, perplexity_match = measurement.find_log_matches(peer.PERPLEXITY_PATTERN)[-1]
    throughput = statistics.harmonic_mean([float(match[1]) for _, match in throughput_matches[2:]])
    return TrainingResult(throughput, [(throughput_matches[-1][0], float(perplexity_match[1]))])


def count_flops_per_word(run_directory: Path, query_to_reply_ratio: float) -> float:
    """Counts six FLOPs per weight that multiplies a reply word, or one of `query_to_reply_ratio` query words."""
    settings = json.loads((run_directory / "run.json").read_text())["settings"]
    sizes = {name: array.size for name, array in np.load(run_directory / "best.npz").items() if name.endswith("kernel")}
    encoder_weights = sum(size for name, size in sizes.items() if name.startswith("encoder/") or "to_key" in name)
    decoder_weights = sum(size for name, size in sizes.items() if "bridge" not in name) - encoder_weights
    softmax_weights = settings["softmax_samples"] * settings["embedding_size"]
    return 6 * (query_to_reply_ratio * encoder_weights + decoder_weights + softmax_weights)


def measure_peak_flops(matrix_size: int = 2048) -> float:
    """Returns the FLOP/s of a square float32 matrix product."""
    matrix = np.ones((matrix_size, matrix_size), np.float32)
    return 2 * matrix_size**3 / min(timeit.repeat(partial(np.matmul, matrix, matrix), number=1, repeat=10))


if __name__ == "__main__":
    main()
