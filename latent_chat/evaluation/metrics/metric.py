"""A metric as a function of statistics summed over queries, so that the bootstrap can resample it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Metric:
    """The sufficient statistics of one system under one metric.

    Attributes:
        statistics: K additive statistics for each query, `[Q, K]`.
        compute_values: Maps R sums of rows of `statistics` to metric values, `[R, K] -> [R]`.
        standard_deviation: Over queries, if the metric is a mean of per-query scores.
    """

    statistics: np.ndarray
    compute_values: Callable[[np.ndarray], np.ndarray]
    standard_deviation: float | None = None

    @property
    def value(self) -> float:
        """The value over all queries, or NaN if the metric is undefined."""
        return float(self.compute_values(self.statistics.sum(axis=0, keepdims=True))[0])


def build_ratio_metric(numerators: ArrayLike, denominators: ArrayLike) -> Metric:
    """Returns the metric sum(numerators) / sum(denominators). Both arguments are `[Q]`."""
    return Metric(np.stack([numerators, denominators], axis=1).astype(float), divide_sums)


def build_mean_metric(scores: ArrayLike) -> Metric:
    """Returns the mean of the per-query `scores`, `[Q]`, ignoring NaN."""
    scores = np.asarray(scores, float)
    is_defined = ~np.isnan(scores)
    standard_deviation = float(scores[is_defined].std()) if is_defined.any() else None
    return Metric(np.stack([np.nan_to_num(scores), is_defined], axis=1), divide_sums, standard_deviation)


def divide_sums(sums: np.ndarray) -> np.ndarray:
    """Divides the first column of `sums`, `[R, 2]`, by the second. A zero denominator gives NaN."""
    return np.divide(sums[:, 0], sums[:, 1], out=np.full(len(sums), np.nan), where=sums[:, 1] > 0)
