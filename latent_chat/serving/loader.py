"""Loads a SavedModel. It imports neither the models nor the search, so that start-up is fast."""

import contextlib
import glob
import importlib.metadata
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError

from latent_chat.config import MAX_TURNS
from latent_chat.errors import InputError
from latent_chat.suggestion.replier import GENERATED

# Loaded as op libraries, because importing `tensorflow_text` would import Keras.
_TEXT_OP_LIBRARIES = "_normalize_ops", "_whitespace_tokenizer_v2"
_LOAD_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    RuntimeError,
    AssertionError,
    AttributeError,
    DecodeError,
    tf.errors.OpError,
)
_ROW_DTYPES = tf.string, tf.int32, tf.float32  # of `keyword`, `seed` and `temperature`


class SavedSuggest:
    """An export's `suggest` function, with the inputs and outputs of `Suggester.suggest`.

    It runs in a session of its own, which has no GPU device and one intra-op thread: the ops of search are so small
    that waking a second thread costs more than it saves. An eager call could get either only process-wide.
    """

    def __init__(self, version: Path) -> None:
        for file in importlib.metadata.files("tensorflow-text") or []:
            if file.stem in _TEXT_OP_LIBRARIES:
                tf.load_op_library(str(file.locate()))
        thread_count = 0 if os.environ.get("TF_NUM_INTRAOP_THREADS") else 1  # At 0, TensorFlow reads the variable.
        config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=thread_count, device_count={"GPU": 0})
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with self._session.graph.as_default(), _link_without_wildcards(version) as path:
                self._restore_graph(path)
            self([[""] * MAX_TURNS], [""], [0], [0.0], 1)  # Some corruption shows only when the graph runs.
        except _LOAD_ERRORS as error:
            cause = error.__context__ if isinstance(error.__context__, tf.errors.OpError) else error
            reason = str(cause).partition("\n")[0]
            raise InputError(
                f"{version} is corrupt or incomplete ({reason}); copy it again, or replace it with "
                f"`latent-chat export RUN_DIRECTORY --to {version.parent}`"
            ) from None

    def __call__(self, *arguments: Any) -> dict[str, Any]:
        return self._session.run(self._outputs, dict(zip(self._inputs, arguments, strict=True)))

    def _restore_graph(self, version: Path) -> None:
        # The reference is kept because garbage-collecting the root would modify the graph during a call.
        self._root = root = tf.saved_model.load(str(version))
        # Search revision 1 saved a `tf.function`, and later revisions a concrete function.
        suggest, *_ = getattr(root.suggest, "concrete_functions", [root.suggest])
        (text_spec, *_), _ = suggest.structured_input_signature
        self._inputs = [
            tf.compat.v1.placeholder(tf.string, [None, MAX_TURNS]),
            *(tf.compat.v1.placeholder(dtype, [None]) for dtype in _ROW_DTYPES),
            tf.compat.v1.placeholder(tf.int32, []),
        ]
        takes_turns = text_spec.shape.rank == 2
        self._outputs = (
            root.suggest(*self._inputs) if takes_turns else _suggest_for_last_turn(root.suggest, *self._inputs)
        )
        self._session.run([tf.compat.v1.variables_initializer(root.weights), tf.compat.v1.tables_initializer()])


def _suggest_for_last_turn(suggest: Callable[..., Any], turns: tf.Tensor, *options: tf.Tensor) -> dict[str, tf.Tensor]:
    """Adapts an export of search revision 3 or earlier, which takes one message and lacks three of the outputs."""
    outputs = suggest(tf.where(tf.equal(turns[:, -1], ""), turns[:, -2], turns[:, -1]), *options)
    return outputs | {
        "sources": tf.where(outputs["scores"] > 0, GENERATED, ""),
        "confidence": outputs["scores"][:, 0],
        "truncated": tf.zeros_like(outputs["ignored"]),
    }


@contextlib.contextmanager
def _link_without_wildcards(directory: Path) -> Iterator[Path]:
    """Yields a path to `directory` that is safe to restore from.

    TensorFlow uses a checkpoint's path both as a glob pattern and literally, so escaping `m[1]` cannot work. Other
    paths get no link, and so need no writable temporary directory.
    """
    if glob.escape(str(directory)) == str(directory) and "\\" not in str(directory):
        yield directory
        return
    with tempfile.TemporaryDirectory() as parent:
        link = Path(parent, "version")
        link.symlink_to(directory.absolute(), target_is_directory=True)
        yield link
