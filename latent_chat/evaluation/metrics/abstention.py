"""The quality of a system that abstains on the queries whose first reply has a low score."""

import math
from collections.abc import Sequence

import numpy as np

from latent_chat.evaluation.columns import ANSWERED_PERCENTAGES
from latent_chat.evaluation.metrics.metric import Metric, build_mean_metric
from latent_chat.suggestion.replier import Reply


def compute_score_thresholds(reply_lists: Sequence[Sequence[Reply]]) -> dict[int, float]:
    """Maps each of `ANSWERED_PERCENTAGES` to the score that this percentage of the queries reaches.

    A percentage is omitted if too few queries have a reply. The result is empty if all scores are equal.
    """
    scores = np.sort(_get_top_scores(reply_lists))[::-1]
    if len(set(scores[np.isfinite(scores)])) < 2:
        return {}
    thresholds = {
        percentage: float(scores[math.ceil(len(scores) * percentage / 100) - 1]) for percentage in ANSWERED_PERCENTAGES
    }
    return {percentage: threshold for percentage, threshold in thresholds.items() if math.isfinite(threshold)}


def compute_abstention_metrics(reply_lists: Sequence[Sequence[Reply]], quality: np.ndarray) -> dict[str, Metric]:
    """Returns the mean of `quality`, `[Q]`, over the queries that reach each threshold."""
    scores = _get_top_scores(reply_lists)
    return {
        f"answering_{percentage}": build_mean_metric(np.where(scores >= threshold, quality, np.nan))
        for percentage, threshold in compute_score_thresholds(reply_lists).items()
    }


def _get_top_scores(reply_lists: Sequence[Sequence[Reply]]) -> np.ndarray:
    return np.array([replies[0].score if replies else -np.inf for replies in reply_lists])
