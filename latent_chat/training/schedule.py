"""The length of a run, and the learning rate at each step."""

import math
from dataclasses import dataclass

from latent_chat.config import TrainingSettings
from latent_chat.errors import InputError

DEFAULT_EPOCHS = 8
MIN_DEFAULT_STEPS = 800
DEFAULT_TOKEN_BUDGET = 10_000_000  # padded tokens, weighted by cost
REPLY_TOKEN_COST = 2  # The decoder and the softmax take twice as long for a token as the encoder does.
FORMAT_2_DEFAULT_SECONDS = 270  # Before format 3, the default length was limited by the clock.


def plan_default_steps(steps_per_epoch: int, context_token_count: float, reply_token_count: float) -> int:
    """Returns the length of a run for which none is given. It does not depend on the machine or on its load.

    The token counts are those of a mean batch.
    """
    affordable_steps = DEFAULT_TOKEN_BUDGET / (context_token_count + REPLY_TOKEN_COST * reply_token_count)
    return int(max(min(DEFAULT_EPOCHS * steps_per_epoch, affordable_steps), MIN_DEFAULT_STEPS))


@dataclass(frozen=True)
class Schedule:
    """Training ends at whichever limit it reaches first."""

    steps: float = math.inf
    seconds: float = math.inf

    def compute_progress(self, step: int, seconds: float) -> float:
        return min(max(step / self.steps, seconds / self.seconds), 1.0)

    def compute_learning_rate(self, settings: TrainingSettings, step: int, seconds: float) -> float:
        """Warms up linearly, stays constant until half-way, and decays linearly to zero. `step` counts from 0."""
        warmup = (step + 1) / max(min(settings.warmup_steps, self.steps / 4), 1)
        decay = 2 * (1 - self.compute_progress(step, seconds)) if settings.learning_rate_decay else 1.0
        return settings.learning_rate * min(warmup, 1.0, decay)


@dataclass(frozen=True)
class Budget:
    """The requested length, counted from the run's first step. At most one field is set."""

    steps: int | None = None
    epochs: float | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        limits = {name: value for name, value in self.to_json().items() if value is not None}
        if len(limits) > 1:
            raise InputError(f"give one of steps, epochs and minutes, not {' and '.join(limits)}")
        for name, value in limits.items():
            if not 0 < value < math.inf:
                raise InputError(f"{name} is {value}: it must be greater than 0")

    def to_json(self) -> dict[str, float | None]:
        """Returns the `budget` object of a checkpoint's metadata."""
        return {"steps": self.steps, "epochs": self.epochs, "minutes": self.minutes}

    def create_schedule(self, steps_per_epoch: int, default_steps: int | None) -> Schedule:
        """`default_steps` comes from the run's manifest, and is None for a run that began before format 3."""
        if self.steps is not None:
            return Schedule(self.steps)
        if self.epochs is not None:
            return Schedule(math.ceil(self.epochs * steps_per_epoch))
        if self.minutes is not None:
            return Schedule(seconds=60 * self.minutes)
        if default_steps is not None:
            return Schedule(default_steps)
        return Schedule(max(DEFAULT_EPOCHS * steps_per_epoch, MIN_DEFAULT_STEPS), FORMAT_2_DEFAULT_SECONDS)
