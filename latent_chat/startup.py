"""Imports TensorFlow without its start-up messages, and Keras only for the code that needs it."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from latent_chat.errors import InputError

_KERAS_HOOK = "keras.src.optimizers"  # Through this module, TensorFlow would import Keras, pandas and scikit-learn.
_LOG_LEVEL = "TF_CPP_MIN_LOG_LEVEL"


def import_tensorflow() -> None:
    """Call before importing a module that needs TensorFlow. It changes no setting that the host program has made."""
    os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")  # Otherwise all sessions share one thread pool.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Otherwise the first op reserves all GPU memory.
    if "tensorflow" in sys.modules:
        return
    stub = sys.modules.setdefault(_KERAS_HOOK, ModuleType(_KERAS_HOOK))
    try:
        with _suppress_native_logs():
            importlib.import_module("tensorflow")
    finally:
        if not stub.__spec__:
            sys.modules.pop(_KERAS_HOOK, None)


def import_keras() -> None:
    """Call before importing a module that needs Keras. Raises `InputError` if the host chose another backend."""
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")  # XLA's default is 256 bits.
    import_tensorflow()
    requested_backend = None if "keras" in sys.modules else os.environ.get("KERAS_BACKEND")
    backend = requested_backend or importlib.import_module("keras").config.backend()
    if backend != "tensorflow":
        raise InputError(
            f"the Keras backend is {backend}, but training and run directories need tensorflow;"
            " set KERAS_BACKEND=tensorflow, or load an export, which needs no Keras"
        )


@contextlib.contextmanager
def _suppress_native_logs() -> Iterator[None]:
    """Silences the C++ libraries while they load, unless `TF_CPP_MIN_LOG_LEVEL` asks for their messages."""
    host_level = os.environ.get(_LOG_LEVEL)
    if host_level not in (None, "3"):
        yield
        return
    os.environ[_LOG_LEVEL] = "3"
    standard_error = os.dup(2)  # Some of them write to the descriptor before they read the level.
    try:
        with Path(os.devnull).open("w") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
        if host_level is None:
            del os.environ[_LOG_LEVEL]
