"""Sets a model's initial weights: from corpus statistics, or from a base run when fine-tuning."""

from typing import TYPE_CHECKING

import keras
import numpy as np

from latent_chat.errors import InputError
from latent_chat.layers.vocabulary_mapping import IndexedByVocabulary, VocabularyMapping, WeightArrays
from latent_chat.models.contract import WordStatistics

if TYPE_CHECKING:
    from latent_chat.models.base import ReplyModel

EMBEDDING_NORM = 2.0
UNIFORM_LIMIT = 0.1
_LAYER_NORM_WEIGHTS = "gamma", "beta"
_OPTIONAL_LAYERS = "copier", "matcher", "context_encoder"  # Fine-tuning may add these to a base run.


def apply_word_statistics(model: "ReplyModel", words: WordStatistics) -> None:
    """Applies the `initialisation` setting, and copies the corpus's word vectors into each word embedding."""
    scheme, generator = model.settings.initialisation, np.random.default_rng(model.settings.seed)
    for weight in model.trainable_weights:
        if scheme == "uniform" and weight.name not in _LAYER_NORM_WEIGHTS:
            weight.assign(generator.uniform(-UNIFORM_LIMIT, UNIFORM_LIMIT, weight.shape))
    for layer in model.vocabulary_layers:
        if layer.built and isinstance(layer, keras.layers.Embedding):
            layer.embeddings.assign(words.vectors * EMBEDDING_NORM)
        elif layer.built and scheme == "counts":
            layer.initialize_bias(words.counts)


def assign_base_weights(model: "ReplyModel", base_arrays: WeightArrays, mapping: VocabularyMapping) -> None:
    """Assigns the trainable weights, and those that a layer remaps. Other statistics stay those of the new corpus."""
    try:
        remapped = _remap_weights(model, base_arrays, mapping)
        arrays = {**base_arrays, **remapped}
        for weight in model.weights:
            is_added = weight.path not in arrays and weight.path.partition("/")[0] in _OPTIONAL_LAYERS
            if (weight.trainable and not is_added) or weight.path in remapped:
                _assign_weight(weight, arrays[weight.path])
    except KeyError as error:
        raise InputError(f"the base run has no weight {error.args[0]}, which the settings require") from None


def _remap_weights(model: "ReplyModel", base_arrays: WeightArrays, mapping: VocabularyMapping) -> WeightArrays:
    arrays: dict[str, np.ndarray] = {}
    for layer in {*model.layers, *model.vocabulary_layers}:
        if layer.built and isinstance(layer, IndexedByVocabulary):
            arrays |= layer.remap_weights(base_arrays, mapping)
        elif layer.built and isinstance(layer, keras.layers.Embedding) and layer.input_dim == model.vocabulary_size:
            arrays[layer.embeddings.path] = base_arrays[layer.embeddings.path][mapping.source_ids]
    return arrays


def _assign_weight(weight: keras.Variable, values: np.ndarray) -> None:
    if values.shape != tuple(weight.shape):
        raise InputError(
            f"weight {weight.path} has shape {values.shape} in the base run, but the settings require"
            f" {tuple(weight.shape)}; keep the base run's sizes"
        )
    weight.assign(values)
