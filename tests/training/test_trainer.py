"""The training loop with its real callbacks, around a model of one weight that counts the steps."""

import itertools
import logging
import math
import re
import signal
from types import SimpleNamespace
from unittest import mock

import keras
import numpy as np
import pytest

from latent_chat.config import Settings
from latent_chat.storage import checkpoints
from latent_chat.storage.manifest import Manifest
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.text.sequences import Sequences
from latent_chat.training import callbacks
from latent_chat.training.batching import Batches
from latent_chat.training.display import ProgressBar
from latent_chat.training.distribution import DistributedContext
from latent_chat.training.schedule import Schedule
from latent_chat.training.state import TrainingState
from latent_chat.training.trainer import Callback, DivergenceError, Trainer


class CountingModel:
    """Has the attributes of a model that the trainer and the callbacks use. Its loss is `compute_loss(step)`."""

    takes_shortlist = True

    def __init__(self, compute_loss=lambda step: 1.0, terms=("nll",), **settings):
        self.settings = Settings.parse({"batch_size": 2, "validate_every": 10, "patience": 0} | settings)
        self.output, self.compute_loss, self.read_steps, self.rates = terms, compute_loss, [], []
        self.counter = keras.Variable(0.0, name="counter")
        self.weights = [self.counter]
        self.optimizer = SimpleNamespace(variables=[], iterations=self.counter, learning_rate=keras.Variable(0.0))

    @property
    def step(self):
        return int(self.counter.numpy())

    def run_step(self, contexts, replies, learning_rate):
        self.counter.assign_add(1)
        self.rates.append(float(learning_rate))
        return {"nll": self, "kl": 0.0}

    def __float__(self):
        """Called when the host reads the loss."""
        self.read_steps.append(self.step)
        return self.compute_loss(self.step)

    def reset_metrics(self):
        pass


@pytest.fixture
def run(tmp_path):
    run = RunDirectory(tmp_path)
    fields = {"identity": {}, "explicit_names": [], "data": {}, "named_by_user": True, "default_steps": 1}
    run.write_manifest(Manifest(settings=Settings(), vocabulary_digest="digest", **fields))
    return run


def train(model, run, steps, perplexities=None, extra_callbacks=()):
    """Resumes `run` and returns the final state. `perplexities` maps steps to validation results."""
    rows = Sequences(np.full(6, 7), np.ones(6, int))
    state = TrainingState.from_json(checkpoints.restore_checkpoint(run.checkpoint_directory, model) or {})
    trainer = Trainer(model, model.run_step, DistributedContext(), Batches(rows, rows, 2, 4), Schedule(steps), state)
    validator = SimpleNamespace(compute_metrics=lambda: {"valid_perplexity": perplexities[model.step]})
    validation = [callbacks.Validation(validator), callbacks.EarlyStopping(model)] if perplexities else []
    saving = [callbacks.Checkpointing(model, run.checkpoint_directory), callbacks.BestWeights(model, run)]
    trainer.train([*validation, *saving, callbacks.MetricsFile(run), *extra_callbacks])
    return trainer.state


def read_best_step(run):
    arrays, metadata = run.load_best_weights()
    assert arrays["counter"] == metadata.metrics["step"]
    return metadata.metrics["step"]


def test_early_stopping_keeps_the_best_weights(run, read_metrics):
    model = CountingModel(patience=2, warmup_steps=0)
    train(model, run, 1000, {10: 9, 20: 5, 30: 6, 40: 4, 50: 4, 60: 7})
    assert [row["step"] for row in read_metrics(run.path)] == [10, 20, 30, 40, 50, 60]
    assert read_best_step(run) == 40
    assert model.rates[50:] == pytest.approx(model.rates[0] * np.linspace(1, 0.1, 10))


def test_early_stopping_is_paused_during_kl_annealing(run):
    model = CountingModel(terms=("nll", "kl"), patience=1, kl_anneal_steps=30)
    assert train(model, run, 1000, {10: 1, 20: 2, 30: 3, 40: 4}).step == 40


def test_without_validation_rows_the_last_step_is_kept_and_no_validation_metric_is_reported(run, read_metrics):
    train(CountingModel(patience=1), run, 35)
    assert read_best_step(run) == 35
    assert [name for row in read_metrics(run.path) for name in row if name.startswith("valid")] == []


@pytest.mark.parametrize("steps", [20, 25])
def test_shorter_run_after_a_truncated_checkpoint_keeps_better_best_weights(run, steps):
    perplexities = {10: 9, 20: 8, 25: 7, 30: 3}
    train(CountingModel(), run, 30, perplexities)
    (run.checkpoint_directory / "000000030.npz").write_bytes(b"PK")
    assert train(CountingModel(), run, steps, perplexities).step == steps
    assert read_best_step(run) == 30


def test_corrupt_best_weights_are_replaced_by_the_newest_checkpoint(run):
    train(CountingModel(), run, 20, {10: 1, 20: 2})
    run.best_file.write_bytes(b"")
    train(CountingModel(), run, 20, {10: 1, 20: 2})
    assert read_best_step(run) == 20


@pytest.mark.parametrize("diverged_loss", [2.5, math.nan, 0.0])
def test_divergence_rolls_back_to_the_last_validation(run, monkeypatch, diverged_loss):
    monkeypatch.setattr(callbacks, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(callbacks, "MAX_CHECKPOINT_TIME_FRACTION", math.inf)
    model = CountingModel(lambda step: 1.0 if step <= 50 else diverged_loss, validate_every=50)
    with pytest.raises(DivergenceError, match="by step 100"):
        train(model, run, 1000)
    assert list(checkpoints.list_checkpoints(run.checkpoint_directory)) == [50]
    assert read_best_step(run) == 50


def test_host_reads_the_loss_only_at_synchronization_steps(run):
    model = CountingModel(validate_every=25)
    train(model, run, 43)
    assert model.read_steps == [1, 10, 20, 25, 30, 40, 43]


def test_signal_saves_the_current_step_without_waiting_for_synchronization(run):
    model = CountingModel()
    run_step = model.run_step

    def run_step_and_signal(*arguments):
        if model.step == 12:
            signal.raise_signal(signal.SIGTERM)
        return run_step(*arguments)

    model.run_step = run_step_and_signal
    with pytest.raises(KeyboardInterrupt, match="Saved step 13"):
        train(model, run, 100)
    assert list(checkpoints.list_checkpoints(run.checkpoint_directory)) == [10, 13]


def test_shortlist_is_calibrated_once_on_the_best_weights_and_stored_outside_the_metrics(run, read_metrics):
    model, perplexities = CountingModel(), {10: 2, 20: 1, 30: 3}
    train(model, run, 30, perplexities, [callbacks.ShortlistCalibration(model, run, lambda: 100 * model.step)])
    train(model, run, 30, perplexities, [callbacks.ShortlistCalibration(model, run, pytest.fail)])
    _, metadata = run.load_best_weights()
    assert (metadata.shortlist, read_best_step(run)) == (2000, 20)
    assert metadata.metrics == read_metrics(run.path)[1]
    assert "shortlist" not in metadata.metrics


def test_groups_with_a_new_batch_shape_are_reported_as_compiling(run):
    callback = mock.create_autospec(Callback, instance=True, **{"compute_metrics.return_value": {}})
    train(CountingModel(), run, 30, extra_callbacks=[callback])
    assert [call.kwargs["has_compiled"] for call in callback.on_steps_end.call_args_list] == [True, False, False, False]


def test_remaining_time_excludes_compilation_and_validation(monkeypatch, capsys, caplog):
    durations = [30, 30, 30, 30, 30, 1, 30, 8, 1, 1]  # seconds per 10 steps: 30 with compilation, 8 with validation
    clock = itertools.accumulate(durations, initial=0)
    monkeypatch.setattr("latent_chat.training.display.time", SimpleNamespace(monotonic=lambda: next(clock)))
    caplog.set_level(logging.INFO, "latent_chat")
    bar = ProgressBar(Schedule(1000))
    bar.on_train_begin(TrainingState())
    for index, duration in enumerate(durations, 1):
        bar.on_steps_end(TrainingState(10 * index), {"nll": 1.0, "kl": 0.0}, has_compiled=duration == 30)
    bar.close()
    first_line, *_, last_line = re.findall(r"%\|.*?\| ([^\r\n]*)", capsys.readouterr().err)
    assert first_line.startswith("measuring speed, step 10,")
    assert re.match("01:(29|30) left, step 100,", last_line)
