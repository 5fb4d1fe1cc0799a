"""A run directory. It contains only JSON and NumPy arrays, and can be moved.

run.json             the manifest: format, identity and resolved settings
vocabulary.json
metrics.jsonl        one row per validation
best.npz             the weights that the run replies with and exports
checkpoints/N.npz    the state that resumes training at step N
blocked.json         the words and phrases banned in addition to the setting `blocked`
tensorboard/
"""

import contextlib
import importlib.util
import itertools
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from latent_chat.config import SearchSettings, Settings
from latent_chat.errors import InputError
from latent_chat.files.atomic_write import write_atomically
from latent_chat.migrations import MANIFEST_FORMAT, upgrade_manifest
from latent_chat.storage.best_weights import BestMetadata, Metrics
from latent_chat.storage.blocked_phrases import read_blocked_phrases
from latent_chat.storage.checkpoints import Arrays, list_checkpoints, load_arrays
from latent_chat.storage.digests import compute_vocabulary_digest
from latent_chat.storage.manifest import Manifest, RunIdentity
from latent_chat.text.vocabulary import Vocabulary

RUNS_ROOT, EXPORTS_ROOT = Path("runs"), Path("saved_models")
RESTORE_ADVICE = "restore it from a backup, or train again with another --out"
REBUILD_ADVICE = "repeat the run's train command to rebuild it"


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "run.json"
        self.vocabulary_file = path / "vocabulary.json"
        self.metrics_file = path / "metrics.jsonl"
        self.best_file = path / "best.npz"
        self.checkpoint_directory = path / "checkpoints"
        self.tensorboard_directory = path / "tensorboard"
        self._lock_file = path / ".lock"

    @property
    def exists(self) -> bool:
        return self.manifest_file.is_file()

    @property
    def has_checkpoint(self) -> bool:
        return bool(list_checkpoints(self.checkpoint_directory))

    @property
    def has_weights(self) -> bool:
        return self.has_checkpoint or self.best_file.exists()

    @property
    def is_locked(self) -> bool:
        if not self._lock_file.exists():
            return False
        try:
            with self.acquire_lock():
                return False
        except InputError:
            return True

    @property
    def manifest(self) -> Manifest:
        if not self.exists:
            raise InputError(f"{self.path} is not a run directory: it has no {self.manifest_file.name}")
        with contextlib.suppress(ValueError, KeyError, TypeError):
            stored = json.loads(self.manifest_file.read_bytes())
            if stored["format"] <= MANIFEST_FORMAT:
                return Manifest.model_validate(upgrade_manifest(stored))
        raise InputError(
            f"{self.manifest_file} is corrupt or from a newer latent-chat; upgrade latent-chat, {RESTORE_ADVICE}"
        )

    @property
    def vocabulary(self) -> Vocabulary:
        """Raises `InputError` unless vocabulary.json is the one that the run was trained with."""
        manifest = self.manifest
        expected_digest = manifest.vocabulary_digest
        advice = REBUILD_ADVICE if expected_digest else RESTORE_ADVICE
        try:
            vocabulary = Vocabulary.load(self.vocabulary_file)
        except (InputError, FileNotFoundError):
            raise InputError(f"{self.vocabulary_file} is missing or corrupt; {advice}") from None
        if expected_digest not in (None, compute_vocabulary_digest(vocabulary)):
            raise InputError(f"{self.vocabulary_file} belongs to another run; {advice}")
        if not manifest.settings.private:  # Before format 3, only the manifest recorded that the text was unredacted.
            vocabulary.privacy_level = 0
        return vocabulary

    @property
    def blocked_phrases(self) -> list[str]:
        """The phrases banned at training time, followed by those banned since."""
        return list(dict.fromkeys([*self.manifest.settings.blocked, *read_blocked_phrases(self.path)]))

    def resolve_search_settings(self, overrides: Mapping[str, Any]) -> Settings:
        """Returns the run's settings with `overrides`. Their `blocked` phrases are added to `blocked_phrases`."""
        settings = self.manifest.settings.replace(**overrides)
        if fixed_names := sorted(overrides.keys() - SearchSettings.model_fields.keys()):
            search_names = ", ".join(SearchSettings.model_fields)
            raise InputError(f"{fixed_names[0]} is fixed by training; these settings can change: {search_names}")
        return settings.replace(blocked=list(dict.fromkeys([*self.blocked_phrases, *settings.blocked])))

    def load_best_weights(self) -> tuple[Arrays, BestMetadata]:
        """Raises `InputError` unless best.npz is valid and was trained with the run's vocabulary."""
        expected_digest = self.manifest.vocabulary_digest
        try:
            arrays, stored = load_arrays(self.best_file)
        except FileNotFoundError:
            raise InputError(
                f"{self.path} has no {self.best_file.name}, which training writes at its first validation;"
                " repeat the run's train command"
            ) from None
        except InputError as error:
            raise InputError(f"{error}; {REBUILD_ADVICE}") from None
        metadata = BestMetadata.from_json(stored)
        if metadata.vocabulary_digest != expected_digest:
            raise InputError(f"{self.best_file} belongs to another run; {REBUILD_ADVICE}")
        return arrays, metadata

    def get_export_directory(self, named_by_user: bool) -> Path:
        """Returns `saved_models/NAME` for an automatically named `runs/NAME`, and otherwise `RUN/saved_model`."""
        path = self.path.absolute()
        if named_by_user or path.parent.name != RUNS_ROOT.name:
            return self.path / "saved_model"
        return Path(os.path.relpath(path.parent.parent / EXPORTS_ROOT / path.name))

    def write_manifest(self, manifest: Manifest) -> None:
        with write_atomically(self.manifest_file) as stream:
            stream.write(manifest.model_dump_json(indent=2).encode())

    def write_vocabulary(self, vocabulary: Vocabulary) -> None:
        with write_atomically(self.vocabulary_file) as stream:
            stream.write(vocabulary.to_json().encode())

    def write_metrics(self, rows: list[Metrics]) -> None:
        with write_atomically(self.metrics_file) as stream:
            stream.writelines(f"{json.dumps(row)}\n".encode() for row in rows)

    def list_conflicts(self, identity: RunIdentity) -> list[str]:
        """Returns the reasons why a command with `identity` can neither resume nor start a run in this directory."""
        if not self.exists:
            paths = [self.vocabulary_file, self.metrics_file, self.best_file]
            paths += [self.checkpoint_directory, self.tensorboard_directory]
            return [f"it has a {path.name} but no {self.manifest_file.name}" for path in paths if path.exists()]
        try:
            manifest = self.manifest
        except InputError:
            return [f"its {self.manifest_file.name} is corrupt, from a newer latent-chat, or from another program"]
        return manifest.list_differences(identity) if self.has_weights else []  # A run without weights is replaced.

    def reject_embedded_code(self, model_name: str) -> None:
        """Raises `InputError` if importing the custom model `model_name` would execute a file inside the run."""
        module_parts = model_name.partition(":")[0].split(".") if ":" in model_name else []
        for module_name in itertools.accumulate(module_parts, "{}.{}".format):  # `find_spec` imports the parents.
            try:
                spec = importlib.util.find_spec(module_name)
            except ImportError:
                return
            if spec and spec.has_location and Path(str(spec.origin)).resolve().is_relative_to(self.path.resolve()):
                raise InputError(
                    f"{self.path} names the model {model_name}, but opening a run executes no code from inside it;"
                    " if you trust the module, move it out of the run directory"
                )

    @contextlib.contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Excludes other training processes. The operating system releases the lock if this process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._lock_file).acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.path} is being trained by another process; wait, or give another --out") from None
        with lock:
            yield


def find_run(output_directory: Path | None, identity: RunIdentity) -> RunDirectory:
    """Returns the directory to train in.

    That is `output_directory` if given. Otherwise it is the one of `runs/MODEL`, `runs/MODEL-2` and so on that
    `identity` resumes, or else the first unused one.
    """
    if output_directory is not None:
        run = RunDirectory(output_directory)
        if conflicts := run.list_conflicts(identity):
            raise InputError(f"{run.path} holds a different run: {'; '.join(conflicts)}. Give another --out")
        return run
    name = identity.settings.model.rpartition(":")[2].lower()
    for run in map(RunDirectory, [RUNS_ROOT / name, *sorted(RUNS_ROOT.glob(f"{name}-*"))]):
        if run.exists and run.has_weights and not run.list_conflicts(identity):
            return run
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    runs = (RunDirectory(RUNS_ROOT / name) for name in names)
    return next(run for run in runs if not (run.has_weights or run.is_locked or run.list_conflicts(identity)))
