"""The metadata of best.npz, the weights that a run replies with and exports."""

from dataclasses import dataclass
from typing import Any, Self

type Metrics = dict[str, Any]  # a row of metrics.jsonl


@dataclass(frozen=True)
class BestMetadata:
    """Stored as one flat JSON object: the keys of `metrics`, and the other fields."""

    metrics: Metrics
    vocabulary_digest: str | None = None  # None before format 3
    shortlist: int | None = None  # the calibrated shortlist size of these weights, or None before calibration
    is_refit: bool = False  # The weights were retrained on all rows, for the step count that `metrics` selected.

    def to_json(self) -> dict[str, Any]:
        return self.metrics | {
            "vocabulary_digest": self.vocabulary_digest,
            "shortlist": self.shortlist,
            "is_refit": self.is_refit,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        metrics = dict(stored)
        return cls(
            metrics,
            vocabulary_digest=metrics.pop("vocabulary_digest", None),
            shortlist=metrics.pop("shortlist", None),
            is_refit=metrics.pop("is_refit", False),
        )


def is_improvement(metrics: Metrics, previous: Metrics) -> bool:
    """Compares by validation perplexity. If either row has none, the later step is better."""
    if "valid_perplexity" in metrics and "valid_perplexity" in previous:
        return metrics["valid_perplexity"] < previous["valid_perplexity"]
    return metrics["step"] > previous["step"]
