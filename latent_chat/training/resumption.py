"""Reads the corpus as a run requires, and starts the run or verifies that it can resume."""

import copy
import logging
from typing import Any, NoReturn

import numpy as np
from pydantic import BaseModel

from latent_chat.config import TextSettings
from latent_chat.errors import InputError
from latent_chat.storage.digests import compute_vocabulary_digest
from latent_chat.storage.manifest import Manifest
from latent_chat.storage.run_directory import RESTORE_ADVICE, RunDirectory
from latent_chat.text.prepared import PreparedCorpus, TooLittleSharedTextError, prepare
from latent_chat.text.vocabulary import Vocabulary
from latent_chat.training.batching import Batches
from latent_chat.training.job import TrainingJob
from latent_chat.training.schedule import plan_default_steps

logger = logging.getLogger(__name__)

COUNTING_CHUNK_ROWS = 100_000


class ReadPlan(BaseModel):
    """How to prepare the corpus. The chief derives it from the run directory and broadcasts it."""

    settings: TextSettings
    # The remaining fields apply to runs that began before format 3, whose vocabulary today's rules would not produce.
    fixed_vocabulary_json: str | None = None
    trains_on_all_rows: bool = False


def plan_reading(job: TrainingJob, run: RunDirectory) -> ReadPlan:
    """A run that resumes keeps its stored text settings, including the defaults of the release that began it."""
    if not run.has_checkpoint:
        return ReadPlan(settings=_select_text_settings(job.settings.model_dump()))
    manifest = run.manifest
    if manifest.vocabulary_digest:
        return ReadPlan(settings=_select_text_settings(manifest.identity))
    return ReadPlan(
        settings=_select_text_settings(manifest.settings.model_dump()),
        fixed_vocabulary_json=run.vocabulary.to_json(),
        trains_on_all_rows=manifest.data["valid_is_train"],
    )


def read_corpus(job: TrainingJob, plan: ReadPlan) -> PreparedCorpus:
    if plan.fixed_vocabulary_json is None:
        base_vocabulary = job.base_run.vocabulary if job.base_run else None
        return prepare(job.corpus, job.valid_corpus, plan.settings, known=base_vocabulary)
    vocabulary = Vocabulary.from_json(plan.fixed_vocabulary_json)
    corpus = prepare(job.corpus, job.valid_corpus, plan.settings, fixed_vocabulary=vocabulary)
    if not plan.trains_on_all_rows:
        return corpus
    no_rows = corpus.valid.select(np.arange(0))
    return copy.replace(corpus, train=corpus.full_train or corpus.train, valid=no_rows, full_train=None)


def open_run(job: TrainingJob, run: RunDirectory, corpus: PreparedCorpus) -> Manifest:
    """Starts `run` or prepares it to resume, and returns its manifest. The caller must hold the run's lock."""
    if conflicts := run.list_conflicts(job.identity):  # Another process may have used the directory since `find_run`.
        raise InputError(f"{run.path} now holds a different run: {'; '.join(conflicts)}. Repeat the command")
    if not run.has_weights:
        run.write_manifest(_create_manifest(job, corpus))
        run.write_vocabulary(corpus.vocabulary)
        return run.manifest
    if is_same_data := _matches_training_data(corpus, run):
        _repair_vocabulary(run, corpus.vocabulary)
    if not run.has_checkpoint:
        refuse_resumption(job, run, "has no checkpoint")
    if not is_same_data:
        refuse_resumption(job, run, "was started by a release that read this corpus differently")
    if run.manifest.diverged:
        run.write_manifest(_replace_learning_rate(run.manifest, job))
    return run.manifest


def refuse_resumption(job: TrainingJob, run: RunDirectory, reason: str) -> NoReturn:
    """Raises an `InputError` with the command that continues from the run's weights."""
    try:
        run.load_best_weights()
        vocabulary = run.vocabulary
    except InputError:
        raise InputError(f"{run.path} {reason}, and has no valid model to continue from; {RESTORE_ADVICE}") from None
    overrides = {}
    try:
        prepare(job.corpus, job.valid_corpus, _select_text_settings(job.settings.model_dump()), known=vocabulary)
    except TooLittleSharedTextError:
        overrides["min_conversation_count"] = 1
    command = job.format_fine_tuning_command(run, overrides)
    raise InputError(f"{run.path} {reason}, so it cannot resume. To continue from its weights, run: {command}")


def _select_text_settings(values: dict[str, Any]) -> TextSettings:
    return TextSettings(**{name: values[name] for name in TextSettings.model_fields})


def _describe_data(corpus: PreparedCorpus) -> dict[str, Any]:
    """Returns the `data` object of run.json. `valid_is_train` was true for a small corpus before format 3."""
    train_count = len(corpus.full_train or corpus.train)
    return {"train_pairs": train_count, "valid_pairs": len(corpus.valid), "valid_is_train": False}


def _create_manifest(job: TrainingJob, corpus: PreparedCorpus) -> Manifest:
    settings = job.resolve_settings(corpus)
    batches = Batches(corpus.train.contexts, corpus.train.replies, settings.batch_size, settings.lengths[1])
    return Manifest(
        identity=job.identity.to_json(),
        explicit_names=sorted(job.overrides),
        settings=settings,
        data=_describe_data(corpus),
        named_by_user=job.output_directory is not None,
        vocabulary_digest=compute_vocabulary_digest(corpus.vocabulary),
        default_steps=plan_default_steps(len(batches), *batches.mean_token_counts),
    )


def _matches_training_data(corpus: PreparedCorpus, run: RunDirectory) -> bool:
    """Returns whether `corpus` has the examples that `run` was trained on."""
    manifest = run.manifest
    if manifest.vocabulary_digest:
        digest = compute_vocabulary_digest(corpus.vocabulary)
        return digest == manifest.vocabulary_digest and _describe_data(corpus) == manifest.data
    # Before format 3, a vocabulary's counts were those of the tokens in all training queries and replies.
    counts = np.zeros(len(corpus.vocabulary), np.int64)
    for start in range(0, len(corpus.train), COUNTING_CHUNK_ROWS):
        rows = np.arange(start, min(start + COUNTING_CHUNK_ROWS, len(corpus.train)))
        for side in corpus.train.queries, corpus.train.replies:
            counts += np.bincount(side.take(rows)[0], minlength=len(counts))
    return len(corpus.train) == manifest.data["train_pairs"] and np.array_equal(counts, run.vocabulary.counts)


def _repair_vocabulary(run: RunDirectory, vocabulary: Vocabulary) -> None:
    try:
        _ = run.vocabulary
    except InputError:
        logger.warning(f"{run.vocabulary_file} is missing or invalid; rebuilding it from the corpus.")
        run.write_vocabulary(vocabulary)


def _replace_learning_rate(manifest: Manifest, job: TrainingJob) -> Manifest:
    """Returns the manifest of a diverged run that resumes with the learning rate of `job`."""
    change = {"learning_rate": job.settings.learning_rate}
    explicit_names = {*manifest.explicit_names, *change.keys() & job.overrides.keys()}
    return manifest.model_copy(
        update={
            "identity": manifest.identity | change,
            "explicit_names": sorted(explicit_names),
            "settings": manifest.settings.replace(**change),
            "diverged": False,
        }
    )
