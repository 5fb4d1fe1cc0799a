"""The callbacks that report on a run: the progress bar, the log and TensorBoard."""

import collections
import contextlib
import html
import logging
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from latent_chat.storage.best_weights import Metrics
from latent_chat.suggestion.replier import Replier
from latent_chat.training.schedule import Schedule
from latent_chat.training.state import TrainingState
from latent_chat.training.trainer import Callback, Losses

logger = logging.getLogger(__name__)

MIN_SPEED_SAMPLES, MAX_SPEED_SAMPLES = 3, 50
MAX_SCALAR = 1e38  # TensorBoard stores float32, which the perplexity of a model with a large KL can exceed.
COLLAPSED_KL = 0.1  # nats per reply


@contextlib.contextmanager
def _ignore_output_errors() -> Iterator[None]:
    """A closed pipe or an unwritable TensorBoard file must not abort training."""
    with contextlib.suppress(BrokenPipeError, tf.errors.OpError):
        yield


@_ignore_output_errors()
def _log_above_bar(level: int, message: str) -> None:
    with tqdm.external_write_mode(file=sys.stderr):
        logger.log(level, message)


class ProgressBar(Callback):
    """Writes to standard error, if the `latent_chat` logger is enabled for INFO."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._speeds: collections.deque[float] = collections.deque(maxlen=MAX_SPEED_SAMPLES)  # progress per second

    def on_train_begin(self, state: TrainingState) -> None:
        self._progress, self._update_time = self._schedule.compute_progress(state.step, state.seconds), time.monotonic()
        self._bar = tqdm(
            total=1.0,
            initial=self._progress,
            bar_format="{percentage:3.0f}%|{bar}| {desc}",
            miniters=0,
            delay=1e-6,  # Any positive delay hides the bar until its first update.
            mininterval=0,
            disable=not logger.isEnabledFor(logging.INFO),
        )

    @_ignore_output_errors()
    def on_steps_end(self, state: TrainingState, losses: Losses, has_compiled: bool) -> None:
        progress, now = self._schedule.compute_progress(state.step, state.seconds), time.monotonic()
        if not has_compiled:
            self._speeds.append((progress - self._progress) / (now - self._update_time))
        self._progress, self._update_time = progress, now
        summary = f"step {state.step:,}, loss {losses['nll']:.2f} per token, KL {losses['kl']:.1f} per reply"
        self._bar.set_description_str(f"{self._format_remaining_time()}, {summary}", refresh=False)
        self._bar.update(progress - self._bar.n)
        self._bar.mininterval = 0.3 if sys.stderr.isatty() else 10  # The first step is shown at once, even in a log.

    @_ignore_output_errors()
    def close(self) -> None:
        self._bar.close()

    def _format_remaining_time(self) -> str:
        """Uses the median of the recent speeds, which a slow validation does not affect."""
        if self._progress >= 1:
            return "00:00 left"
        if len(self._speeds) < MIN_SPEED_SAMPLES:
            return "measuring speed"
        return f"{tqdm.format_interval((1 - self._progress) / np.median(self._speeds))} left"


class ValidationReport(Callback):
    """Logs each row of metrics, writes it to TensorBoard with sample replies, and logs each warning once."""

    def __init__(self, tensorboard_directory: Path, replier: Replier, messages: list[str], has_kl: bool) -> None:
        self._directory, self._replier, self._messages, self._has_kl = tensorboard_directory, replier, messages, has_kl
        self._writer: tf.summary.SummaryWriter | None = None
        self._logged_warnings: set[str] = set()

    def on_validation_end(self, state: TrainingState) -> None:
        row = state.rows[-1]
        samples = {text: [reply.text for reply in replies] for text, replies in self._replier.stream(self._messages)}
        _log_above_bar(logging.INFO, _format_row(row, is_best=state.best_row is row))
        self._write_summaries(row, samples)
        kl = row.get("valid_kl", row["train_kl"]) if self._has_kl else None
        for warning in diagnose_model(kl, [replies[0] for replies in samples.values() if replies]):
            if warning not in self._logged_warnings:
                _log_above_bar(logging.WARNING, warning)
                self._logged_warnings.add(warning)

    @_ignore_output_errors()
    def close(self) -> None:
        if self._writer:
            self._writer.close()

    @_ignore_output_errors()
    def _write_summaries(self, row: Metrics, samples: dict[str, list[str]]) -> None:
        # Created on first use, so that repeating the command of a finished run adds no event file.
        self._writer = self._writer or tf.summary.create_file_writer(str(self._directory))
        text = "\n\n".join("\n  ".join([message, *replies]) for message, replies in samples.items())
        with self._writer.as_default(step=row["step"]):
            for name in row.keys() - {"step"}:
                tag = name.replace("valid_", "valid/").replace("train_", "train/")
                tf.summary.scalar(tag, min(row[name], MAX_SCALAR))
            tf.summary.text("replies", f"<pre>{html.escape(text)}</pre>")  # TensorBoard would render Markdown.
        self._writer.flush()


def diagnose_model(kl: float | None, best_replies: list[str]) -> list[str]:
    """Returns warnings about a model that trains normally but is of little use, each with the setting that helps.

    Args:
        kl: The mean KL per reply, or None for a model without a KL term.
        best_replies: The first reply to each sample message.
    """
    warnings = []
    if kl is not None and kl < COLLAPSED_KL:
        warnings.append(
            f"The latent has collapsed (KL below {COLLAPSED_KL} nats per reply), so replies will vary little."
            " Increase auxiliary_weight or kl_anneal_steps."
        )
    if len(best_replies) > 2 and len(set(best_replies)) == 1:
        warnings.append(
            "The best reply is the same for every sample message. Increase --steps, or else decrease learning_rate."
        )
    return warnings


def _format_row(row: Metrics, is_best: bool) -> str:
    if "valid_perplexity" in row:
        loss = f"validation perplexity {row['valid_perplexity']:.4g}{' (best)' * is_best}, KL {row['valid_kl']:.1f}"
    else:
        loss = f"training loss {row['train_nll']:.2f} per token, KL {row['train_kl']:.1f}"
    return f"Step {row['step']:,}: {loss}, {row['words_per_s']:,.0f} words a second"
