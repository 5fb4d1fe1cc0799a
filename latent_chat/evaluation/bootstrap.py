"""Confidence intervals and paired tests by bootstrap resampling of the queries (Koehn, 2004)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from latent_chat.evaluation.metrics.metric import Metric

RESAMPLE_COUNT = 1000
CONFIDENCE_LEVEL = 0.95
MIN_QUERY_COUNT = 10  # With fewer queries, the bootstrap reports almost any difference as significant.


@dataclass(frozen=True)
class Estimate:
    """A metric's value, and its value in each resample, `[R]`, which is NaN where the metric is undefined."""

    value: float
    resampled_values: np.ndarray
    standard_deviation: float | None = None

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Returns the paired difference. Both estimates must come from the same queries and seed."""
        return Estimate(self.value - other.value, self.resampled_values - other.resampled_values)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(factor * self.value, factor * self.resampled_values)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The percentile interval at `CONFIDENCE_LEVEL`, or None without resamples."""
        if not len(self._defined_values):
            return None
        low, high = np.quantile(self._defined_values, [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2])
        return float(low), float(high)

    @property
    def p_value(self) -> float | None:
        """The two-sided p-value of a difference: twice the fraction of resamples on the rarer side of 0."""
        values = self._defined_values.round(12)
        tail_count = int(min((values <= 0).sum(), (values >= 0).sum()))
        return min(2 * (tail_count + 1) / (len(values) + 1), 1.0) if len(values) else None

    @property
    def _defined_values(self) -> np.ndarray:
        return self.resampled_values[~np.isnan(self.resampled_values)]


def estimate_metrics(metrics: Mapping[str, Metric], seed: int) -> dict[str, Estimate]:
    """Resamples each of a system's `metrics` that is defined. Equal seeds draw the same queries for every system."""
    statistics = np.hstack([metric.statistics for metric in metrics.values()])  # [Q, K of all metrics]
    rng, query_count = np.random.default_rng(seed), len(statistics)
    sums = np.zeros((RESAMPLE_COUNT if query_count >= MIN_QUERY_COUNT else 0, statistics.shape[1]))
    for row in sums:
        row[:] = np.bincount(rng.integers(query_count, size=query_count), minlength=query_count) @ statistics
    column_offsets = np.cumsum([metric.statistics.shape[1] for metric in metrics.values()])
    return {
        name: Estimate(metric.value, metric.compute_values(metric_sums), metric.standard_deviation)
        for (name, metric), metric_sums in zip(metrics.items(), np.hsplit(sums, column_offsets[:-1]), strict=True)
        if not np.isnan(metric.value)
    }


def average_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Returns the mean of estimates that share their resamples, such as those of one system's training seeds."""
    return Estimate(
        float(np.mean([estimate.value for estimate in estimates])),
        np.mean([estimate.resampled_values for estimate in estimates], axis=0),
    )
