"""Trains models on a corpus of conversations and scores their suggestions beside two baselines.

The replies are stored in the work directory, so the same command resumes. --semantic needs the `benchmark` extra.
"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

from measuring import call_in_subprocess, measure_command, print_table, read_metrics
from reply_baselines import BASELINES, Suggest

import latent_chat
from latent_chat.config import SearchSettings
from latent_chat.corpus import Corpus, ReadOptions
from latent_chat.evaluation.cases import Case, read_evaluation_set, sample_pairs
from latent_chat.evaluation.columns import COLUMNS
from latent_chat.evaluation.metrics.lexical import compute_overlap_metrics, compute_redundancy_metrics

TRAIN_FILE_NAME = "train.jsonl.gz"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help=f"a directory with {TRAIN_FILE_NAME}, valid.jsonl and test.jsonl")
    parser.add_argument("work", type=Path, help="a directory for this corpus's runs and replies")
    parser.add_argument(
        "--systems", nargs="+", default=[*BASELINES, "dcvae", "vad"], help="baselines, or MODEL[,SETTING=VALUE]..."
    )
    parser.add_argument("--valid", action="store_true", help="score valid.jsonl, for tuning")
    parser.add_argument("--semantic", action="store_true", help="add coverage and hit_rate (English only)")
    parser.add_argument("-n", type=int, default=3, help="suggestions for each conversation (default: 3)")
    parser.add_argument("--steps", type=int, help="training steps (default: as `train` chooses)")
    parser.add_argument("--reply-as", help="as for `train`: user,assistant learns the turns of both speakers")
    arguments = parser.parse_args()
    split = "valid" if arguments.valid else "test"
    cases = read_evaluation_set(Corpus(arguments.corpus / f"{split}.jsonl")).cases
    directory = arguments.work / f"steps-{arguments.steps or 'default'}"
    directory.mkdir(parents=True, exist_ok=True)

    results = []
    for name in arguments.systems:
        result_path = directory / f"{name}.{split}-{arguments.n}.json"
        if not result_path.exists():
            export, training = (None, {}) if name in BASELINES else train_system(name, directory, arguments)
            result = call_in_subprocess(collect_replies, name, export, cases, arguments)
            result_path.write_text(json.dumps(result | {"training": training}))
        results.append(json.loads(result_path.read_text()))

    queries, reference_lists = [case.query for case in cases], [case.references for case in cases]
    rows = [{"System": name} for name in arguments.systems]
    for row, result in zip(rows, results, strict=True):
        metrics = compute_overlap_metrics(result["replies"], reference_lists)
        metrics |= compute_redundancy_metrics(result["replies"], queries)
        row |= {name: COLUMNS[name].format_value(metric.value) for name, metric in metrics.items()}
    if arguments.semantic:
        from semantic_metrics import compute_semantic_metrics

        semantic_results = compute_semantic_metrics([result["replies"] for result in results], reference_lists)
        for row, values in zip(rows, semantic_results, strict=True):
            row |= {name: f"{value:.3f}" for name, value in values.items()}
    print(f"{len(cases):,} conversations of {arguments.corpus / split}.jsonl, {arguments.n} suggestions each:\n")
    print_table([row | {"ms": f"{each['ms']:.0f}"} | each["training"] for row, each in zip(rows, results, strict=True)])


def train_system(name: str, directory: Path, arguments: argparse.Namespace) -> tuple[Path, dict[str, str]]:
    """Returns the export and the training cost. Systems that differ only in search settings share a run."""
    model, *overrides = name.split(",")
    search_overrides = [each for each in overrides if each.partition("=")[0] in SearchSettings.model_fields]
    training_overrides = [each for each in overrides if each not in search_overrides]
    run, export = directory / ",".join([model, *training_overrides]), directory / "exports" / name
    options = {"model": model, "data": arguments.corpus / TRAIN_FILE_NAME, "out": run}
    options |= {"steps": arguments.steps, "reply-as": arguments.reply_as}
    flags = [f"--{option}={value}" for option, value in options.items() if value]
    measure_command("train", *flags, *(f"--set={each}" for each in training_overrides))
    if search_overrides:
        measure_command("export", run, "--to", export, *(f"--set={each}" for each in search_overrides))
    last_row = read_metrics(run)[-1]
    training = {"Steps": f"{last_row['step']:,}", "Minutes": f"{last_row['seconds'] / 60:.1f}"}
    return export if search_overrides else run / "saved_model", training


def collect_replies(name: str, export: Path | None, cases: list[Case], arguments: argparse.Namespace) -> dict[str, Any]:
    """Returns the system's replies to each case, and its median latency for one conversation."""
    if export:
        suggest = load_export(export, arguments.n)
    else:
        options = ReadOptions(reply_as=tuple(arguments.reply_as.split(",")) if arguments.reply_as else None)
        suggest = BASELINES[name](sample_pairs(Corpus(arguments.corpus / TRAIN_FILE_NAME, options)), arguments.n)
    reply_lists, latencies = [], []
    for case in cases:
        start_time = time.perf_counter()
        reply_lists.append(suggest(case))
        latencies.append(time.perf_counter() - start_time)
    return {"replies": reply_lists, "ms": 1000 * statistics.median(latencies)}


def load_export(export: Path, reply_count: int) -> Suggest:
    replier = latent_chat.load(export)
    return lambda case: [reply.text for reply in replier.reply(case.messages, reply_count)]


if __name__ == "__main__":
    main()
