"""Assembles the model, the batches and the callbacks of a run, and trains it."""

import functools
import logging
import shutil
from pathlib import Path

from scipy.stats import entropy

from latent_chat.models import create_model
from latent_chat.storage import checkpoints
from latent_chat.storage.best_weights import Metrics, is_improvement
from latent_chat.storage.manifest import Manifest
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.suggestion.replier import Replier
from latent_chat.suggestion.suggester import Suggester
from latent_chat.text.prepared import PreparedCorpus
from latent_chat.text.sequences import Examples
from latent_chat.training import callbacks, samples
from latent_chat.training.batching import Batches, Widths
from latent_chat.training.display import ProgressBar, ValidationReport
from latent_chat.training.distribution import DistributedContext
from latent_chat.training.initialization import initialize_weights
from latent_chat.training.job import TrainingJob
from latent_chat.training.resumption import refuse_resumption
from latent_chat.training.schedule import Schedule
from latent_chat.training.shortlist_size import CALIBRATION_MESSAGE_COUNT, measure_shortlist_size
from latent_chat.training.state import TrainingState
from latent_chat.training.trainer import Callback, Trainer, create_step_function
from latent_chat.training.validation import Validator

logger = logging.getLogger(__name__)

MIN_COMPILED_WEIGHT_COUNT = 100_000  # For a smaller network, XLA's compilation takes longer than it saves.


class TrainingSession:
    """Trains on `corpus.train` with validation. A small corpus is then refitted: retrained on `corpus.full_train`.

    The refit starts from new weights and runs for the step count of the best validation. Both passes share one model
    and one set of batch shapes, so the step is compiled once. Only the chief accesses `run`.
    """

    def __init__(
        self,
        job: TrainingJob,
        corpus: PreparedCorpus,
        run: RunDirectory,
        manifest: Manifest,
        context: DistributedContext,
        precision: str,
    ) -> None:
        self._job, self._corpus, self._run, self._manifest, self._context = job, corpus, run, manifest, context
        with context.strategy.scope():
            self.model = create_model(len(corpus.vocabulary), manifest.settings, precision)
            self.model.compile(jit_compile=self.model.count_params() >= MIN_COMPILED_WEIGHT_COUNT)
        self._run_step = create_step_function(self.model, context)
        self._variables = checkpoints.get_training_variables(self.model)
        self.suggester = Suggester(self.model, corpus.vocabulary, manifest.settings)
        self._replier = Replier(self.suggester.suggest, self.suggester.traits)

    @functools.cached_property
    def sample_messages(self) -> list[str]:
        """The messages whose replies are logged. They contain no text that the sharing rule withholds."""
        queries = []
        if not self._job.uses_default_corpus:
            queries = samples.select_sample_queries(samples.draw_queries(self._corpus), self._corpus.vocabulary)
        return samples.decode_queries(queries, self.suggester.tokenizer) or list(samples.DEFAULT_SAMPLE_MESSAGES)

    def train(self) -> None:
        if self._corpus.full_train is None:
            self._train_with_validation(self._create_batches(self._corpus.train))
            return
        initial_values = {name: variable.numpy() for name, variable in self._variables.items()}
        full_batches = self._create_batches(self._corpus.full_train)
        state = self._train_with_validation(self._create_batches(self._corpus.train, full_batches.widths))
        if metrics := self._context.broadcast(self._find_pending_refit(state) if self._context.is_chief else None):
            for name, variable in self._variables.items():
                variable.assign(initial_values[name])
            self._refit(self._corpus.full_train, full_batches, metrics)

    def _train_with_validation(self, batches: Batches) -> TrainingState:
        state = self._restore_or_initialize(self._run.checkpoint_directory, self._corpus.train)
        if self._context.is_chief and not state.step and self._run.has_checkpoint:
            refuse_resumption(self._job, self._run, "has no valid checkpoint")
        budget = self._job.budget
        schedule = budget.create_schedule(len(batches), self._manifest.default_steps)
        trainer = Trainer(self.model, self._run_step, self._context, batches, schedule, state)
        if state.budget != budget.to_json() and not trainer.has_reached_limit:  # A new budget resets early stopping.
            state.budget, state.validations_since_best = budget.to_json(), 0
        if trainer.is_finished:
            logger.info("This run is already trained. A larger --steps, --epochs or --minutes continues it.")
        trainer.train(self._create_callbacks(schedule) if self._context.is_chief else [])
        return trainer.state

    def _create_callbacks(self, schedule: Schedule) -> list[Callback]:
        model, run = self.model, self._run
        validation: list[Callback] = []
        if len(self._corpus.valid):
            validator = Validator(model, self._create_batches(self._corpus.valid))
            validation = [callbacks.Validation(validator), callbacks.EarlyStopping(model)]
        return [
            *validation,
            callbacks.Checkpointing(model, run.checkpoint_directory),
            callbacks.BestWeights(model, run),
            callbacks.MetricsFile(run),
            callbacks.ShortlistCalibration(model, run, self._measure_shortlist_size),
            ProgressBar(schedule),
            ValidationReport(run.tensorboard_directory, self._replier, self.sample_messages, "kl" in model.output),
        ]

    def _find_pending_refit(self, state: TrainingState) -> Metrics | None:
        """Returns the row of the best validation, or None if best.npz already holds the refit for that row."""
        _, metadata = self._run.load_best_weights()
        if is_improvement(state.best_row, metadata.metrics):
            return state.best_row
        return None if metadata.is_refit else metadata.metrics

    def _refit(self, examples: Examples, batches: Batches, metrics: Metrics) -> None:
        model, run, schedule = self.model, self._run, Schedule(metrics["step"])
        logger.info(
            f"Validation was best at step {schedule.steps:,}. Retraining that long on all {len(examples):,} pairs."
        )
        refit_directory = run.checkpoint_directory / "refit"
        checkpoint_directory = refit_directory / str(schedule.steps)
        state = self._restore_or_initialize(checkpoint_directory, examples)
        trainer = Trainer(model, self._run_step, self._context, batches, schedule, state)
        if not self._context.is_chief:
            trainer.train([])
            return
        trainer.train(
            [
                callbacks.Checkpointing(model, checkpoint_directory),
                callbacks.RefitWeights(model, run, metrics),
                callbacks.ShortlistCalibration(model, run, self._measure_shortlist_size),
                ProgressBar(schedule),
            ]
        )
        shutil.rmtree(refit_directory)

    def _restore_or_initialize(self, checkpoint_directory: Path, examples: Examples) -> TrainingState:
        """Gives every worker the chief's newest valid checkpoint, or else initial weights for `examples`."""
        metadata, vocabulary, optimizer = None, self._corpus.vocabulary, self.model.optimizer
        if self._context.is_chief:
            metadata = checkpoints.restore_checkpoint(checkpoint_directory, self.model)
            if metadata is None:
                initialize_weights(self.model, examples, vocabulary, self._job.vectors_file, self._job.base_run)
            if optimizer.dynamic_scale.numpy() == 1:  # The checkpoint's precision did not use loss scaling.
                optimizer.dynamic_scale.assign(optimizer.initial_scale)
        self._context.broadcast_variables(self._variables.values())
        state = TrainingState.from_json(self._context.broadcast(metadata or {}))
        state.untrained_nll = max(state.untrained_nll, float(entropy(vocabulary.counts)))
        return state

    def _create_batches(self, examples: Examples, widths: Widths | None = None) -> Batches:
        settings = self._manifest.settings
        return Batches(examples.contexts, examples.replies, settings.batch_size, settings.lengths[1], widths)

    def _measure_shortlist_size(self) -> int:
        tokenizer = self.suggester.tokenizer
        messages = samples.decode_queries(samples.draw_queries(self._corpus)[:CALIBRATION_MESSAGE_COUNT], tokenizer)
        return measure_shortlist_size(self._replier, tokenizer, messages, len(self._corpus.vocabulary))
