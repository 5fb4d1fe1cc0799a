"""A training request, validated before any slow work begins. This module does not import TensorFlow."""

import dataclasses
import itertools
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from latent_chat.config import ModelSettings, Settings
from latent_chat.corpus import Corpus
from latent_chat.errors import InputError
from latent_chat.storage.digests import compute_file_digest
from latent_chat.storage.manifest import RunIdentity
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.text.prepared import PreparedCorpus
from latent_chat.training.schedule import Budget

FINE_TUNING_DEFAULTS = {"learning_rate": 1e-3, "warmup_steps": 10, "kl_anneal_steps": 0, "pretrain_steps": 0}
MIN_STEPS_PER_EPOCH, MIN_BATCH_SIZE = 20, 16
MIN_TOKENS_PER_CLUSTER, MIN_CLUSTER_COUNT = 20, 2


@dataclass(frozen=True)
class TrainingJob:
    """The arguments of `fit`."""

    overrides: Mapping[str, Any]  # the settings that the user specified
    corpus: Corpus
    uses_default_corpus: bool
    valid_corpus: Corpus | None
    budget: Budget
    output_directory: Path | None
    export_directory: Path | None
    vectors_file: Path | None
    base_run: RunDirectory | None

    @cached_property
    def settings(self) -> Settings:
        """The overrides applied to the defaults or, when fine-tuning, to the model settings of the base run."""
        if self.base_run is None:
            return Settings.parse(self.overrides)
        base_settings = self.base_run.manifest.settings
        self.base_run.reject_embedded_code(base_settings.model)
        if (model := self.overrides.get("model", base_settings.model)) != base_settings.model:
            raise InputError(f"--init {self.base_run.path} is a {base_settings.model} run, not {model}")
        inherited = base_settings.model_dump(include=set(ModelSettings.model_fields))
        if base_settings.context_turns > 1:  # It sizes the context encoder. A base without one may gain the preset's.
            inherited["context_turns"] = base_settings.context_turns
        return Settings.parse(inherited | FINE_TUNING_DEFAULTS | dict(self.overrides))

    @cached_property
    def identity(self) -> RunIdentity:
        if self.base_run:
            self.base_run.load_best_weights()  # Reports invalid weights before the corpus is read.
        return RunIdentity(
            self.settings,
            explicit_names=sorted(self.overrides),
            training_data_digest=self.corpus.fingerprint(),
            validation_data_digest=self.valid_corpus.fingerprint() if self.valid_corpus else None,
            word_vectors_digest=compute_file_digest(self.vectors_file) if self.vectors_file else None,
            base_weights_digest=compute_file_digest(self.base_run.best_file) if self.base_run else None,
        )

    def get_export_directory(self, run: RunDirectory) -> Path:
        return self.export_directory or run.get_export_directory(named_by_user=self.output_directory is not None)

    def resolve_settings(self, corpus: PreparedCorpus) -> Settings:
        """Adds the corpus's language and lengths, and reduces the batch size and cluster count for a small corpus."""
        batch_size = max(len(corpus.train) // MIN_STEPS_PER_EPOCH, MIN_BATCH_SIZE)
        limits = {"batch_size": batch_size}
        if not self.base_run:  # The base weights fix the cluster count.
            limits["clusters"] = max(len(corpus.vocabulary) // MIN_TOKENS_PER_CLUSTER, MIN_CLUSTER_COUNT)
        reduced = {
            name: min(getattr(self.settings, name), limit)
            for name, limit in limits.items()
            if name not in self.overrides
        }
        settings = self.settings.replace(**corpus.settings.model_dump(), **reduced)
        if self.base_run and self.base_run.manifest.settings.context_turns == 1 and not corpus.train.has_earlier_turns:
            return settings.replace(context_turns=1)  # Bare pairs could not train a new context encoder.
        return settings

    def format_fine_tuning_command(self, run: RunDirectory, overrides: Mapping[str, Any]) -> str:
        """Returns this job as a command that fine-tunes `run` in an unused directory, with additional `overrides`."""
        output_directory = None
        if self.output_directory:
            path = run.path.resolve()
            candidates = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
            output_directory = next(candidate for candidate in candidates if not candidate.exists())
        options: dict[str, Any] = {"init": run.path, "out": output_directory, "export_to": self.export_directory}
        options |= {"vectors": self.vectors_file} | self.budget.to_json()
        # --init carries the blocked phrases over.
        settings = {name: value for name, value in {**self.overrides, **overrides}.items() if name != "blocked"}

        corpora = {"data": None if self.uses_default_corpus else self.corpus, "valid": self.valid_corpus}
        paths = {name: corpus.paths for name, corpus in corpora.items() if corpus}
        if not all(paths.values()):  # The data was passed in Python.
            values = {name: str(value) if isinstance(value, Path) else value for name, value in options.items()}
            arguments = [f"{name}={value!r}" for name, value in (values | settings).items() if value is not None]
            return f"latent_chat.fit({', '.join([*(f'{name}={name}' for name in paths), *arguments])})"

        words = ["latent-chat", "train"]
        for name, value in (options | paths | dataclasses.asdict(self.corpus.options)).items():
            if value is not None:
                value = ",".join(value) if isinstance(value, tuple) else value
                words += [f"--{name.replace('_', '-')}", *map(str, value if isinstance(value, list) else [value])]
        words += [f"--set={name}={value}" for name, value in settings.items() if value is not None]
        return shlex.join(words)
