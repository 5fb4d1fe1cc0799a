"""Named arrays and JSON metadata in a NumPy archive. Loading an archive executes no code."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from latent_chat.errors import InputError
from latent_chat.files.atomic_write import write_atomically

if TYPE_CHECKING:
    import keras

logger = logging.getLogger(__name__)

RETAINED_CHECKPOINT_COUNT = 2
_METADATA_KEY = "note"

type Variables = dict[str, "keras.Variable"]
type Arrays = dict[str, np.ndarray]
type Metadata = dict[str, Any]


def get_named_weights(model: "keras.Model") -> Variables:
    return {weight.path: weight for weight in model.weights}


def get_training_variables(model: "keras.Model") -> Variables:
    """Returns the weights, and the optimizer's moments, counters and loss scale."""
    return get_named_weights(model) | {f"optimizer/{variable.name}": variable for variable in model.optimizer.variables}


def save_arrays(path: Path, variables: Variables, metadata: Metadata) -> None:
    arrays = {_METADATA_KEY: json.dumps(metadata)} | {name: variable.numpy() for name, variable in variables.items()}
    with write_atomically(path) as stream:
        np.savez(stream, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> tuple[Arrays, Metadata]:
    """Raises `InputError` if the archive is truncated or fails its checksums."""
    with path.open("rb") as stream:
        try:
            arrays = dict(np.load(stream, allow_pickle=False))
            return arrays, json.loads(str(arrays.pop(_METADATA_KEY)))
        except Exception:  # The exception type depends on which byte of the archive is wrong.
            raise InputError(f"{path} is corrupt") from None


def assign_variables(variables: Variables, arrays: Mapping[str, np.ndarray], source: Path) -> None:
    """Assigns all `variables`, or raises `InputError` and assigns none. `source` names the arrays in the error."""
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise InputError(f"{source} has no array {name} of shape {variable.shape}, which the settings require")
    for name, variable in variables.items():
        variable.assign(arrays[name])


def restore_variables(path: Path, variables: Variables) -> Metadata:
    arrays, metadata = load_arrays(path)
    assign_variables(variables, arrays, path)
    return metadata


def list_checkpoints(directory: Path) -> dict[int, Path]:
    """Returns the checkpoint files by step, in ascending order."""
    return {int(path.stem): path for path in sorted(directory.glob("[0-9]" * 9 + ".npz"))}


def save_checkpoint(directory: Path, model: "keras.Model", step: int, metadata: Metadata, pinned_step: int) -> None:
    """Saves the checkpoint of `step`. Of the earlier ones, keeps the newest and that of `pinned_step`."""
    directory.mkdir(parents=True, exist_ok=True)
    save_arrays(directory / f"{step:09}.npz", get_training_variables(model), metadata)
    paths = list_checkpoints(directory)
    for old_step in [saved_step for saved_step in paths if saved_step <= step][:-RETAINED_CHECKPOINT_COUNT]:
        if old_step != pinned_step:
            paths[old_step].unlink()


def restore_checkpoint(directory: Path, model: "keras.Model") -> Metadata | None:
    """Restores the newest valid checkpoint and returns its metadata, or None if there is no valid one."""
    for path in reversed(list_checkpoints(directory).values()):
        try:
            return restore_variables(path, get_training_variables(model))
        except InputError as error:
            logger.warning(f"{error}; trying the previous checkpoint.")
    return None
