"""The callbacks that validate, stop early, save and calibrate. Those that only report are in `display`."""

import copy
import logging
import time
from collections.abc import Callable
from pathlib import Path

from latent_chat.errors import InputError
from latent_chat.models import ReplyModel
from latent_chat.storage import checkpoints
from latent_chat.storage.best_weights import BestMetadata, Metrics, is_improvement
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.training.state import TrainingState
from latent_chat.training.trainer import Callback
from latent_chat.training.validation import Validator

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_SECONDS = 60
MAX_CHECKPOINT_TIME_FRACTION = 0.05  # lengthens the interval for a large model


class Validation(Callback):
    """Adds the metrics on held-out examples to each row."""

    def __init__(self, validator: Validator) -> None:
        self._validator = validator

    def compute_metrics(self) -> Metrics:
        return self._validator.compute_metrics()


class EarlyStopping(Callback):
    """Counts the validations since the best one. Those during KL annealing or pretraining do not count."""

    def __init__(self, model: ReplyModel) -> None:
        self._patience = model.settings.patience
        last_steps = {"kl": model.settings.kl_anneal_steps, "pretraining": model.settings.pretrain_steps}
        self._paused_until_step = max((step for term, step in last_steps.items() if term in model.output), default=0)

    def on_validation_end(self, state: TrainingState) -> None:
        if state.best_row is state.rows[-1] or state.step <= self._paused_until_step:
            state.validations_since_best = 0
        else:
            state.validations_since_best += 1

    def on_train_end(self, state: TrainingState) -> None:
        if 0 < self._patience <= state.validations_since_best:
            logger.info(f"Stopped early: the last {state.validations_since_best} validations brought no improvement.")


class Checkpointing(Callback):
    """Saves a checkpoint at each validation, on interruption and at regular intervals."""

    def __init__(self, model: ReplyModel, directory: Path) -> None:
        self._model, self._directory = model, directory
        self._next_save_time = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS

    def on_steps_begin(self, state: TrainingState) -> None:
        if state.step and time.monotonic() > self._next_save_time:
            self._save_checkpoint(state)

    def on_validation_end(self, state: TrainingState) -> None:
        self._save_checkpoint(state)

    def on_interrupt(self, state: TrainingState) -> None:
        self._save_checkpoint(state)

    def on_divergence(self, state: TrainingState) -> None:
        """Deletes the checkpoints after the last successful validation, since their weights may have diverged."""
        for step, path in checkpoints.list_checkpoints(self._directory).items():
            if step > state.last_validated_step:
                path.unlink()

    def _save_checkpoint(self, state: TrainingState) -> None:
        start_time = time.monotonic()
        checkpoints.save_checkpoint(
            self._directory, self._model, state.step, state.to_json(), pinned_step=state.last_validated_step
        )
        end_time = time.monotonic()
        interval = max(CHECKPOINT_INTERVAL_SECONDS, (end_time - start_time) / MAX_CHECKPOINT_TIME_FRACTION)
        self._next_save_time = end_time + interval


class MetricsFile(Callback):
    """Keeps metrics.jsonl equal to the rows of the newest checkpoint."""

    def __init__(self, run: RunDirectory) -> None:
        self._run = run

    def on_train_begin(self, state: TrainingState) -> None:
        if state.rows:  # The previous process may have died between the checkpoint and this file.
            self._run.write_metrics(state.rows)

    def on_validation_end(self, state: TrainingState) -> None:
        self._run.write_metrics(state.rows)


class BestWeights(Callback):
    """Writes best.npz whenever the current weights improve on it.

    The comparison is with the file and not with `state.rows`, which lack the later rows after a fallback to an
    older checkpoint.
    """

    def __init__(self, model: ReplyModel, run: RunDirectory) -> None:
        self._model, self._run = model, run
        self._best_metrics: Metrics | None = None

    def on_train_begin(self, state: TrainingState) -> None:
        if not state.rows:
            return
        try:
            self._best_metrics = self._run.load_best_weights()[1].metrics
        except InputError:
            logger.warning(f"{self._run.best_file} is missing or invalid; replacing it with step {state.step:,}.")
        if self._best_metrics is None or state.step == state.last_validated_step:
            self.on_validation_end(state)

    def on_validation_end(self, state: TrainingState) -> None:
        metrics = state.rows[-1] | {"step": state.step}
        if self._best_metrics is None or is_improvement(metrics, self._best_metrics):
            _save_best_weights(self._model, self._run, BestMetadata(metrics, self._run.manifest.vocabulary_digest))
            self._best_metrics = metrics


class RefitWeights(Callback):
    """Writes the final weights to best.npz, with the held-out `metrics` that selected the step count."""

    def __init__(self, model: ReplyModel, run: RunDirectory, metrics: Metrics) -> None:
        self._model, self._run, self._metrics = model, run, metrics

    def on_train_end(self, state: TrainingState) -> None:
        metadata = BestMetadata(self._metrics, self._run.manifest.vocabulary_digest, is_refit=True)
        _save_best_weights(self._model, self._run, metadata)


class ShortlistCalibration(Callback):
    """Loads best.npz into the model after training, and adds the result of `calibrate` to the file's metadata."""

    def __init__(self, model: ReplyModel, run: RunDirectory, calibrate: Callable[[], int]) -> None:
        self._model, self._run, self._calibrate = model, run, calibrate

    def on_train_end(self, state: TrainingState) -> None:
        if not self._model.takes_shortlist or self._run.manifest.settings.shortlist is not None:
            return
        arrays, metadata = self._run.load_best_weights()
        if metadata.shortlist is None:
            checkpoints.assign_variables(checkpoints.get_named_weights(self._model), arrays, self._run.best_file)
            _save_best_weights(self._model, self._run, copy.replace(metadata, shortlist=self._calibrate()))


def _save_best_weights(model: ReplyModel, run: RunDirectory, metadata: BestMetadata) -> None:
    checkpoints.save_arrays(run.best_file, checkpoints.get_named_weights(model), metadata.to_json())
