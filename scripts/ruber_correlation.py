"""Prints the Spearman and Pearson correlations of RUBER and the embedding metrics with human ratings of replies.

python scripts/ruber_correlation.py --train dailydialog/train.tsv.gz --valid dailydialog/valid.tsv ratings/*.jsonl
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from tabulate import tabulate

from latent_chat.corpus import Corpus
from latent_chat.evaluation.cases import sample_pairs, sample_training_pairs
from latent_chat.startup import import_keras


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ratings", nargs="+", type=Path, help='JSON Lines of {"query", "reply", "reference", "score"}')
    parser.add_argument("--train", required=True, help="the English corpus on which RUBER is trained")
    parser.add_argument("--valid", help="pairs on which to test RUBER against random replies")
    parser.add_argument("--vectors", type=Path, help="GloVe or word2vec, for the referenced metrics")
    arguments = parser.parse_args()

    import_keras()
    from latent_chat.evaluation.metrics.resources import load_metric_resources
    from latent_chat.evaluation.scoring import compute_semantic_scores
    from latent_chat.evaluation.tokenization import WordTokenizer

    tokenizer = WordTokenizer("en")
    resources = load_metric_resources(sample_training_pairs(Corpus(arguments.train)), tokenizer)
    if arguments.valid:
        queries, replies = map(tokenizer, zip(*sample_pairs(Corpus(arguments.valid)), strict=True))
        shuffled_replies = [replies[index] for index in np.random.default_rng(0).permutation(len(replies))]
        wins = resources.score_relatedness(queries, replies) > resources.score_relatedness(queries, shuffled_replies)
        print(f"The true reply outscores a random one for {wins.mean():.1%} of {len(wins):,} queries.\n")

    for name, rows in read_rating_sets(arguments.ratings).items():
        query_texts, reply_texts, human_scores = ([row[key] for row in rows] for key in ("query", "reply", "score"))
        conditions = {"one reference": [[row["reference"]] for row in rows]}
        if "references" in rows[0]:
            conditions["all references"] = [row["references"] for row in rows]
        for condition, references in conditions.items():
            scores = compute_semantic_scores(
                query_texts, [reply_texts], [references], tokenizer, resources, arguments.vectors
            )
            lines = [[metric, *compute_correlations(values[0], human_scores)] for metric, values in scores.items()]
            headings = [f"{name}, {len(rows)} replies, {condition}", "Spearman", "p", "Pearson"]
            print(tabulate(lines, headings, floatfmt=["", ".3f", ".1g", ".3f"]), end="\n\n")


def read_rating_sets(paths: list[Path]) -> dict[str, list[dict[str, Any]]]:
    """Groups the rows by file and by their `dataset` key."""
    rating_sets = defaultdict(list)
    for path in paths:
        for row in map(json.loads, path.read_bytes().splitlines()):
            rating_sets[f"{path.stem} {row.get('dataset', '')}".strip()].append(row)
    return rating_sets


def compute_correlations(scores: np.ndarray, human_scores: list[float]) -> tuple[float, float, float]:
    """Returns Spearman's correlation, its p-value and Pearson's correlation, ignoring NaN in `scores`."""
    is_defined = ~np.isnan(scores)
    samples = scores[is_defined], np.array(human_scores)[is_defined]
    spearman = stats.spearmanr(*samples)
    return spearman.statistic, spearman.pvalue, stats.pearsonr(*samples).statistic


if __name__ == "__main__":
    main()
