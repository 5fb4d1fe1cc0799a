"""Writes a suggester as a numbered version in a directory of SavedModels."""

import shutil
from pathlib import Path

import tensorflow as tf
from filelock import FileLock

from latent_chat.config import MAX_TURNS
from latent_chat.serving.warmup import write_warmup
from latent_chat.storage.export_directory import list_version_numbers
from latent_chat.storage.model_card import ModelCard
from latent_chat.suggestion.suggester import OPTION_SPECS, TURNS_SPEC, Suggester

QUERY_SPEC = tf.TensorSpec([None], tf.string, "query")

type Outputs = dict[str, tf.Tensor]


def write_version(suggester: Suggester, card: ModelCard, directory: Path, version_number: int | None = None) -> Path:
    """Writes the next version in `directory`, or replaces the version `version_number`, and returns its path.

    TensorFlow Serving loads a numbered directory as soon as it appears, so the version is written under a hidden name
    and then renamed.
    """
    directory.mkdir(parents=True, exist_ok=True)
    staging_directory = directory / ".writing"
    with FileLock(directory / ".lock"):
        shutil.rmtree(staging_directory, ignore_errors=True)  # left by an export that was killed
        try:
            new_version = staging_directory / "new"
            _save_model(suggester, card.n, new_version)
            write_warmup(new_version)
            card.write(new_version)  # last, because it records the checksums of the other files
            if version_number is None:
                version_number = max(list_version_numbers(directory), default=0) + 1
            version = directory / str(version_number)
            if version.exists():
                version.rename(staging_directory / "replaced")
            return new_version.rename(version)
        except tf.errors.OpError as error:
            raise OSError(f"cannot write the export to {directory}: {error.message.splitlines()[0]}") from None
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)


def _save_model(suggester: Suggester, reply_count: int, path: Path) -> None:
    suggest = suggester.suggest.get_concrete_function()  # Saving the `tf.function` would trace it again.

    def call_suggest(turns: tf.Tensor, *options: tf.Tensor) -> Outputs:
        outputs = suggest(turns, *options, tf.constant(reply_count))
        return {
            name: tf.ensure_shape(values, [None, reply_count][: values.shape.rank]) for name, values in outputs.items()
        }

    def create_default_options(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        shape = tf.shape(texts)[:1]
        return tf.fill(shape, ""), tf.fill(shape, 0), tf.fill(shape, suggester.settings.temperature)

    def generate(query: tf.Tensor, keyword: tf.Tensor, seed: tf.Tensor, temperature: tf.Tensor) -> Outputs:
        turns = tf.pad(query[:, None], [[0, 0], [MAX_TURNS - 1, 0]], constant_values="")
        outputs = call_suggest(turns, keyword, seed, temperature)
        return {name: outputs[name] for name in ("replies", "keywords", "scores")}

    def serving_default(query: tf.Tensor) -> Outputs:
        return generate(query, *create_default_options(query))

    def suggest_replies(turns: tf.Tensor) -> Outputs:
        outputs = call_suggest(turns, *create_default_options(turns))
        return {name: outputs[name] for name in ("replies", "sources", "scores", "confidence")}

    root = tf.Module()
    root.suggest, root.tokenizer = suggest, suggester.tokenizer
    root.weights = list(suggest.variables)  # only those that search reads: no posterior, auxiliary head or optimizer
    signatures = {
        "serving_default": tf.function(serving_default, input_signature=[QUERY_SPEC], autograph=False),
        "generate": tf.function(generate, input_signature=[QUERY_SPEC, *OPTION_SPECS], autograph=False),
        "suggest_replies": tf.function(suggest_replies, input_signature=[TURNS_SPEC], autograph=False),
    }
    tf.saved_model.save(root, str(path), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False))
