"""Times every model through the command line, `latent_chat.load` and the SavedModel, in English and in Chinese.

It takes about 40 minutes and needs an otherwise idle machine. Running the same command again resumes it.
"""

import argparse
import json
import logging
import os
import random
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from measuring import (
    Measurement,
    build_command,
    call_in_subprocess,
    measure_command,
    measure_process,
    print_table,
    read_metrics,
)
from timing import measure_latency_ms

import latent_chat
from latent_chat.config import MODEL_NAMES
from latent_chat.corpus import Corpus

with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # jieba has invalid escape sequences.
    import jieba

CORPORA = {"English": "dailydialog", "Chinese": "lccc"}
MESSAGE_LENGTHS = 5, 200
BATCH_SIZE = 64
TRAINING_STEPS = 240
WARMUP_CALLS = 100  # TensorFlow's executor needs this many calls to learn which ops to run inline.
TIMING_SECONDS, MIN_CALLS = 0.6, 3  # For each latency.
MESSAGES_FILE = Path("messages.txt")
FIRST_STEP_PATTERN = "step 1,"

type MessagesByLength = dict[int, list[str]]
type Row = dict[str, str]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory that contains dailydialog/ and lccc/")
    parser.add_argument("work", type=Path, help="the output directory for the runs")
    arguments = parser.parse_args()
    data_directory, work_directory = arguments.data.resolve(), arguments.work.resolve()
    work_directory.mkdir(parents=True, exist_ok=True)
    os.chdir(work_directory)
    os.environ["LATENT_CHAT_CACHE"] = str(work_directory / "cache")

    training_rows, reply_rows = [], []
    for language, corpus_name in CORPORA.items():
        corpus_directory = data_directory / corpus_name
        messages = sample_messages(corpus_directory / "valid.tsv", language)
        for model in MODEL_NAMES:
            run, label = work_directory / language / model, {"Model": f"{model}, {language}"}
            training_rows.append(
                label | load_or_measure(run / "training.json", measure_training, run, corpus_directory)
            )
            reply_rows.append(label | load_or_measure(run / "replying.json", measure_replies, run, messages))
    print_table(training_rows)
    print(f"\nReplying to {MESSAGE_LENGTHS[0]} / {MESSAGE_LENGTHS[1]} words:\n")
    print_table(reply_rows)
    print()
    print_table(
        [
            {"": label, "s": f"{measurement.seconds:.1f}", "Peak GB": f"{measurement.peak_gb:.2f}"}
            for label, measurement in measure_other_commands(data_directory)
        ]
    )


def load_or_measure(cache_file: Path, measure_row: Callable[..., Row], *arguments: object) -> Row:
    if not cache_file.exists():
        cache_file.write_text(json.dumps(measure_row(*arguments)))
    return json.loads(cache_file.read_text())


def measure_other_commands(data_directory: Path) -> Iterator[tuple[str, Measurement]]:
    yield "Importing TensorFlow alone", measure_process([sys.executable, "-c", "import tensorflow"])
    training = measure_without_cache("train", "--steps", 1)
    first_step = training._replace(seconds=training.get_seconds_until(FIRST_STEP_PATTERN))
    yield "The default command, to the end of its first step", first_step
    for language, corpus_name in CORPORA.items():
        train_file, valid_file = (data_directory / corpus_name / name for name in ("train.tsv.gz", "valid.tsv"))
        yield f"`preview` of the training pairs, {language}", measure_without_cache("preview", train_file)
        options = "--data", valid_file, "--train", train_file, "--limit", 200
        evaluation = measure_without_cache("evaluate", Path(language, "dcvae").resolve(), *options)
        yield f"`evaluate` of DCVAE on 200 queries, {language}", evaluation

    measure_command("export", "English/seq2seq", "--to", "greedy", "--set", "beam_size=1")
    queries = read_queries(data_directory / "dailydialog/train.tsv.gz")
    for message_count in 1, 10_000, 100_000:
        write_messages(islice(cycle(queries), message_count))
        measurement = measure_command("reply", "greedy", "--input", MESSAGES_FILE, "-n", 1)
        yield f"`reply --input`, greedy, {message_count:,} in all", measurement


def measure_without_cache(*arguments: object) -> Measurement:
    with tempfile.TemporaryDirectory() as directory:
        return measure_process(build_command(*arguments), Path(directory), {"LATENT_CHAT_CACHE": directory})


def read_queries(path: Path) -> list[str]:
    return [query for conversation in Corpus(path) for query, _ in conversation.pairs]


def write_messages(texts: Iterable[str]) -> None:
    MESSAGES_FILE.write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")


def sample_messages(path: Path, language: str) -> MessagesByLength:
    """Returns messages of each length in words: the last words of a concatenation of random queries."""
    split_words, separator = (jieba.lcut, "") if language == "Chinese" else (str.split, " ")
    queries, rng = [split_words(query) for query in read_queries(path)], random.Random(0)

    def sample_message(length: int) -> str:
        return separator.join([word for query in rng.sample(queries, length) for word in query][-length:])

    return {length: [sample_message(length) for _ in range(4 * BATCH_SIZE)] for length in MESSAGE_LENGTHS}


def measure_training(run_directory: Path, corpus_directory: Path) -> Row:
    """Compilation time is estimated as the time by which the first half of the steps exceeds the second."""
    measurement = measure_command(
        *("train", "--model", run_directory.name, "--out", run_directory),
        *("--data", corpus_directory / "train.tsv.gz", "--valid", corpus_directory / "valid.tsv"),
        *("--steps", TRAINING_STEPS, f"--set=validate_every={TRAINING_STEPS // 2}"),
    )
    first_half, second_half = read_metrics(run_directory)
    compile_seconds = first_half["seconds"] * (1 - first_half["words_per_s"] / second_half["words_per_s"])
    return {
        "Words a second": f"{second_half['words_per_s']:,.0f}",
        "To the first step, s": f"{measurement.get_seconds_until(FIRST_STEP_PATTERN):.0f}",
        "Compiling, s": f"{compile_seconds:.0f}",
        "Peak GB": f"{measurement.peak_gb:.1f}",
    }


def measure_replies(run_directory: Path, messages: MessagesByLength) -> Row:
    with tempfile.TemporaryDirectory() as directory:
        export = Path(directory, "1")
        row = {"`export`, s": f"{measure_command('export', run_directory, '--to', directory).seconds:.1f}"}
        for batch_size in 1, BATCH_SIZE:
            measurements = []
            for texts in messages.values():
                write_messages(texts[:batch_size])
                measurements.append(measure_command("reply", export, "--input", MESSAGES_FILE))
            row[f"Command, {batch_size}, s"] = " / ".join(f"{measurement.seconds:.1f}" for measurement in measurements)
        row |= call_in_subprocess(measure_python_interfaces, export, messages)
        return row | {"Peak GB": f"{measurements[-1].peak_gb:.1f}"}


def measure_python_interfaces(export: Path, messages: MessagesByLength) -> Row:
    logging.disable()  # Otherwise each truncated or out-of-vocabulary message logs a warning.
    replier = latent_chat.load(export)
    import tensorflow as tf  # After `load`, which suppresses TensorFlow's start-up log.

    saved_model = tf.saved_model.load(str(export))
    signature = saved_model.signatures["serving_default"]
    interfaces: dict[str, Callable[[list[str]], Any]] = {
        "`load`": replier.reply_batch,
        "SavedModel": lambda texts: signature(query=tf.constant(texts))["replies"].numpy(),
    }
    for reply in interfaces.values():
        for text in messages[MESSAGE_LENGTHS[0]][-WARMUP_CALLS:]:
            reply([text])
    return {
        f"{name}, {batch_size}, ms": " / ".join(
            f"{measure_batch_latency(reply, cycle(texts), batch_size):,.0f}" for texts in messages.values()
        )
        for name, reply in interfaces.items()
        for batch_size in (1, BATCH_SIZE)
    }


def measure_batch_latency(reply: Callable[[list[str]], Any], texts: Iterator[str], batch_size: int) -> float:
    return measure_latency_ms(lambda: reply(list(islice(texts, batch_size))), TIMING_SECONDS, MIN_CALLS)


if __name__ == "__main__":
    main()
