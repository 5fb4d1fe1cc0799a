"""Inter-rater agreement. Each function takes the list of values that the raters gave to each item."""

from collections.abc import Sequence

import numpy as np


def compute_fleiss_kappa(values_by_item: Sequence[Sequence[int]]) -> float | None:
    """Returns Fleiss's kappa, or None if chance agreement is 1. All items must have the same number of values."""
    counts, _ = _count_values(values_by_item)
    if counts.shape[1] < 2:
        return None
    rater_count = counts[0].sum()
    observed = (counts * (counts - 1)).sum(axis=1).mean() / (rater_count * (rater_count - 1))
    expected = ((counts.sum(axis=0) / counts.sum()) ** 2).sum()
    return float((observed - expected) / (1 - expected))


def compute_krippendorff_alpha(values_by_item: Sequence[Sequence[int]], is_interval: bool) -> float | None:
    """Returns Krippendorff's alpha under the interval or the nominal distance, or None if all values are equal."""
    counts, categories = _count_values(values_by_item)
    if len(categories) < 2:
        return None
    differences = categories[:, None] - categories
    distances = differences**2 if is_interval else differences != 0
    observed = (((counts @ distances) * counts).sum(axis=1) / (counts.sum(axis=1) - 1)).sum()
    totals = counts.sum(axis=0)
    expected = totals @ distances @ totals / (totals.sum() - 1)
    return float(1 - observed / expected)


def _count_values(values_by_item: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the counts, `[items, categories]`, and the categories. Items with fewer than two values are skipped."""
    items = [values for values in values_by_item if len(values) > 1]
    categories = sorted({value for values in items for value in values})
    counts = np.array([[values.count(category) for category in categories] for values in items])
    return counts.reshape(len(items), len(categories)), np.array(categories)
