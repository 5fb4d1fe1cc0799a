"""The training loop. Validation, early stopping, saving and reporting are callbacks."""

import contextlib
import logging
import math
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from latent_chat.errors import InputError
from latent_chat.models import ReplyModel
from latent_chat.storage.best_weights import Metrics
from latent_chat.training.batching import Batch, Batches
from latent_chat.training.distribution import DistributedContext
from latent_chat.training.interrupts import defer_interrupts
from latent_chat.training.memory import retain_freed_memory
from latent_chat.training.schedule import Schedule
from latent_chat.training.state import TrainingState

logger = logging.getLogger(__name__)

STEPS_PER_SYNC = 10  # The host reads the loss once in this many steps, so that a GPU does not wait for it.
DIVERGENCE_MARGIN = 1.0  # nats per token above the loss of an untrained model
MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10

type Losses = dict[str, float]  # `nll` per token and `kl` per reply, averaged since the last validation
type StepFunction = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], dict[str, tf.Tensor]]


class DivergenceError(InputError):
    """The loss exceeded that of an untrained model, or was not finite."""


class Callback:
    """The hooks of `Trainer.train`. Only the chief has callbacks, which are called in list order."""

    def on_train_begin(self, state: TrainingState) -> None:
        """Called first, even if no step remains."""

    def on_steps_begin(self, state: TrainingState) -> None:
        """Called before each group of at most `STEPS_PER_SYNC` steps."""

    def on_steps_end(self, state: TrainingState, losses: Losses, has_compiled: bool) -> None:
        """Called after each group, before any validation. `has_compiled` is true if it had a new batch shape."""

    def compute_metrics(self) -> Metrics:
        """Returns additional entries for the next row of metrics."""
        return {}

    def on_validation_end(self, state: TrainingState) -> None:
        """Called once `state.rows` has the new row. Changes to `state` are broadcast to the other workers."""

    def on_divergence(self, state: TrainingState) -> None:
        """Called instead of `on_validation_end`, before `DivergenceError` is raised."""

    def on_interrupt(self, state: TrainingState) -> None:
        """Called after SIGINT or SIGTERM, before `KeyboardInterrupt` is raised."""

    def close(self) -> None:
        """Called when the loop exits for any reason."""

    def on_train_end(self, state: TrainingState) -> None:
        """Called after `close` if training finished, even if no step remained."""


def create_step_function(model: ReplyModel, context: DistributedContext) -> StepFunction:
    """Returns a function from contexts, replies and the learning rate to the logs of `model.train_step`."""
    ids = tf.TensorSpec([model.settings.batch_size, None], tf.int32)

    @tf.function(input_signature=[ids, ids, tf.TensorSpec([])], autograph=False)
    def run_step(contexts: tf.Tensor, replies: tf.Tensor, learning_rate: tf.Tensor) -> dict[str, tf.Tensor]:
        model.optimizer.learning_rate = learning_rate
        logs = context.strategy.run(lambda *batch: model.train_step(context.shard_batch(batch)), (contexts, replies))
        return context.strategy.experimental_local_results(logs)[0]

    return run_step


class Trainer:
    """Advances `state` until the schedule ends or early stopping triggers. Every worker runs it on an equal state."""

    def __init__(
        self,
        model: ReplyModel,
        run_step: StepFunction,
        context: DistributedContext,
        batches: Batches,
        schedule: Schedule,
        state: TrainingState,
    ) -> None:
        self._model, self._settings, self._run_step, self._context = model, model.settings, run_step, context
        self._batches, self._schedule, self.state = batches, schedule, state
        self._validation_interval = self._settings.validate_every or min(max(len(batches), 50), 1000)
        self._seen_shapes: set[tuple[int, int]] = set()

    @property
    def has_reached_limit(self) -> bool:
        return self._schedule.compute_progress(self.state.step, self.state.seconds) >= 1

    @property
    def has_stopped_early(self) -> bool:
        return 0 < self._settings.patience <= self.state.validations_since_best

    @property
    def is_finished(self) -> bool:
        return bool(self.state.rows) and (self.has_reached_limit or self.has_stopped_early)

    def train(self, callbacks: Sequence[Callback]) -> None:
        """Raises `DivergenceError` if the loss diverges, and `KeyboardInterrupt` after SIGINT or SIGTERM."""
        if self.state.step and not self.is_finished:
            logger.info(f"Resuming from step {self.state.step:,}.")
        with contextlib.ExitStack() as open_callbacks:
            for callback in callbacks:
                open_callbacks.enter_context(contextlib.closing(callback)).on_train_begin(self.state)
            if not self.is_finished:
                self._run_loop(callbacks)
        for callback in callbacks:
            callback.on_train_end(self.state)

    def _run_loop(self, callbacks: Sequence[Callback]) -> None:
        start_time = time.monotonic() - self.state.seconds
        batches = self._batches.iterate_from(self._settings.seed, self.state.step)
        with contextlib.closing(batches), retain_freed_memory(), defer_interrupts() as stop_requested:
            while not self.is_finished:
                for callback in callbacks:
                    callback.on_steps_begin(self.state)
                shape_count = len(self._seen_shapes)
                losses = self._run_steps(batches, stop_requested, deadline=start_time + self._schedule.seconds)
                # All workers must stop at the same step, so they use the chief's clock and any worker's stop request.
                signals = np.array([(time.monotonic() - start_time) * self._context.is_chief, stop_requested.is_set()])
                self.state.seconds, should_stop = self._context.sum_over_workers(signals).tolist()

                for callback in callbacks:
                    callback.on_steps_end(self.state, losses, has_compiled=len(self._seen_shapes) > shape_count)
                if self.state.step % self._validation_interval == 0 or self.has_reached_limit:
                    self._validate(losses, callbacks)
                if should_stop:
                    for callback in callbacks:
                        callback.on_interrupt(self.state)
                    raise KeyboardInterrupt(f"Saved step {self.state.step:,}. Run the same command to resume.")

    def _run_steps(self, batches: Iterator[Batch], stop_requested: threading.Event, deadline: float) -> Losses:
        """Runs the steps up to the next synchronization point, and only then reads their results."""
        state, start_time = self.state, time.monotonic()
        for batch in batches:
            logs = self._run_step(batch.contexts, batch.replies, np.float32(self._compute_learning_rate()))
            self._seen_shapes.add((batch.contexts.shape[1], batch.replies.shape[1]))
            state.step += 1
            state.interval_token_count += int(self._batches.reply_lengths[batch.rows].sum())
            is_sync_step = (
                state.step == 1
                or state.step % STEPS_PER_SYNC == 0
                or state.step % self._validation_interval == 0
                or state.step >= self._schedule.steps
            )
            must_stop = stop_requested.is_set() or time.monotonic() >= deadline
            if is_sync_step or (must_stop and not self._context.is_multi_worker):
                break
        losses = {name: float(logs[name]) for name in ("nll", "kl")}
        state.interval_seconds += time.monotonic() - start_time
        if state.step == 1:
            state.untrained_nll = max(state.untrained_nll, losses["nll"])
        return losses

    def _compute_learning_rate(self) -> float:
        """Returns the schedule's rate, but decays it to zero before a validation that could trigger early stopping."""
        settings, state = self._settings, self.state
        rate = self._schedule.compute_learning_rate(settings, state.step, state.seconds)
        if settings.learning_rate_decay and 0 < state.validations_since_best == settings.patience - 1:
            return rate * (1 - state.step % self._validation_interval / self._validation_interval)
        return rate

    def _validate(self, losses: Losses, callbacks: Sequence[Callback]) -> None:
        if self._context.is_chief:
            self._record_metrics(losses, callbacks)
        self.state = TrainingState.from_json(self._context.broadcast(self.state.to_json()))
        self._model.reset_metrics()
        if self.state.has_diverged:
            advised_rate = min(self._settings.learning_rate / 4, 0.004)
            raise DivergenceError(
                f"training diverged by step {self.state.step:,}, and nothing was exported."
                f" Repeat the command with a lower learning rate, such as --set learning_rate={advised_rate:g}"
            )

    def _record_metrics(self, losses: Losses, callbacks: Sequence[Callback]) -> None:
        state, optimizer = self.state, self._model.optimizer
        row = {
            "step": state.step,
            "seconds": round(state.seconds, 2),
            "words_per_s": round(state.interval_token_count / state.interval_seconds, 1),
            "learning_rate": float(optimizer.learning_rate.numpy()),
            "skipped_steps": state.step - int(optimizer.iterations.numpy()),
            "peak_memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // MAXRSS_PER_MB,
            "train_nll": losses["nll"],
            "train_kl": losses["kl"],
        }
        for callback in callbacks:
            row |= callback.compute_metrics()
        # A mean loss of exactly 0 is the mean of no steps: all were skipped because their loss was not finite.
        is_loss_plausible = 0 != losses["nll"] < state.untrained_nll + DIVERGENCE_MARGIN
        state.has_diverged = not (is_loss_plausible and all(map(math.isfinite, row.values())))
        if state.has_diverged:
            for callback in callbacks:
                callback.on_divergence(state)
            return
        state.rows.append(row)
        state.interval_token_count, state.interval_seconds = 0, 0.0
        for callback in callbacks:
            callback.on_validation_end(state)
