"""The progress of a run, which a checkpoint stores as its metadata."""

import functools
from dataclasses import dataclass, field
from typing import Any, Self

from latent_chat.storage.best_weights import Metrics, is_improvement

# The stored key of each field. The keys are part of the checkpoint format.
_STORED_KEYS = {
    "step": "step",
    "seconds": "seconds",
    "budget": "budget",
    "rows": "rows",
    "validations_since_best": "stale",
    "untrained_nll": "untrained_nll",
    "has_diverged": "has_diverged",
    "interval_token_count": "words",
    "interval_seconds": "step_seconds",
}


@dataclass
class TrainingState:
    step: int = 0
    seconds: float = 0.0
    budget: dict[str, Any] = field(default_factory=dict)
    rows: list[Metrics] = field(default_factory=list)  # the content of metrics.jsonl
    validations_since_best: int = 0
    untrained_nll: float = 0.0  # the larger of the first step's loss and the corpus's unigram entropy
    has_diverged: bool = False
    interval_token_count: int = 0  # reply tokens trained on since the last row
    interval_seconds: float = 0.0  # time spent in training steps since the last row

    @property
    def best_row(self) -> Metrics:
        return functools.reduce(lambda best, row: row if is_improvement(row, best) else best, self.rows)

    @property
    def last_validated_step(self) -> int:
        return self.rows[-1]["step"] if self.rows else 0

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, name) for name, key in _STORED_KEYS.items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{name: stored[key] for name, key in _STORED_KEYS.items() if key in stored})
