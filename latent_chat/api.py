"""`fit` and `load`. Both validate their arguments before they import TensorFlow."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from latent_chat.corpus import Corpus, ReadOptions
from latent_chat.errors import InputError
from latent_chat.files.atomic_write import require_writable
from latent_chat.startup import import_keras, import_tensorflow
from latent_chat.storage.export_directory import list_version_numbers, list_versions
from latent_chat.storage.model_card import CARD, ModelCard
from latent_chat.storage.run_directory import RunDirectory, find_run
from latent_chat.suggestion.replier import Replier, Reply
from latent_chat.training.job import TrainingJob
from latent_chat.training.result import FitResult
from latent_chat.training.schedule import Budget

__all__ = ["InputError", "Replier", "Reply", "fit", "load"]

type PathLike = str | os.PathLike[str]
type Data = PathLike | Sequence[PathLike] | Iterable[tuple[str, str]] | Iterable[Sequence[Mapping[str, Any]]]


def fit(
    model: str | None = None,
    data: Data | None = None,
    *,
    valid: Data | None = None,
    out: PathLike | None = None,
    export_to: PathLike | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    vectors: PathLike | None = None,
    init: PathLike | None = None,
    read: ReadOptions | None = None,
    **settings: Any,
) -> FitResult:
    """Trains a model, exports its best weights and returns its replier. Repeating the call resumes the run.

    Args:
        model: One of `config.MODEL_NAMES`, or `package.module:Class`. Defaults to that of `init`, or else `dcvae`.
        data: Files or directories, `(query, reply)` pairs, or conversations as lists of `{"role", "content"}`.
            Defaults to a corpus of everyday chat.
        valid: Validation data. By default, whole conversations of `data` are held out.
        out: The run directory. Defaults to `runs/MODEL`, or `runs/MODEL-2` and so on for other data or settings.
        export_to: The directory of SavedModel versions. Defaults to `saved_models/MODEL`, or `saved_model` in `out`.
        steps, epochs, minutes: At most one of them sets the length of the run.
        vectors: A GloVe or word2vec file that initializes the embeddings and the clusters.
        init: A run directory to fine-tune.
        read: Overrides for the detected format, columns and encoding of the files.
        **settings: Any of `latent_chat.config.Settings`, such as `seed=1` or `hidden_size=512`.
    """
    read = read or ReadOptions()
    job = TrainingJob(
        overrides=settings if model is None else settings | {"model": model},
        corpus=Corpus(data, read),
        uses_default_corpus=data is None,
        valid_corpus=None if valid is None else Corpus(valid, read, borrowed=True),
        budget=Budget(steps, epochs, minutes),
        output_directory=_to_optional_path(out),
        export_directory=_to_optional_path(export_to),
        vectors_file=_to_optional_path(vectors),
        base_run=None if init is None else RunDirectory(Path(init)),
    )
    run = find_run(job.output_directory, job.identity)
    require_writable(run.path, "--out")
    require_writable(job.get_export_directory(run), "--export-to")

    import_keras()
    from latent_chat.training.pipeline import run_job

    return run_job(job, run)


def load(path: PathLike) -> Replier:
    """Opens a run directory, an export directory (its newest version) or one exported version."""
    path = Path(path)
    if (run := RunDirectory(path)).exists:
        import_keras()
        from latent_chat.serving.trained_run import TrainedRun

        return TrainedRun(run).create_replier()

    version = path if (path / CARD).is_file() else next(iter(list_versions(path)), None)
    if version is None and (list_version_numbers(path) or (path / "saved_model.pb").exists()):
        raise InputError(f"the export in {path} has no {CARD}; export the model again: latent-chat export RUN")
    if version is None:
        problem = "holds no model" if path.exists() else "does not exist"
        raise InputError(
            f"{path} {problem}; expected a run directory, such as runs/dcvae, or an export, such as saved_models/dcvae"
        )
    card = ModelCard.read(version)
    import_tensorflow()
    from latent_chat.serving.loader import SavedSuggest

    return Replier(SavedSuggest(version), card)


def _to_optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)
