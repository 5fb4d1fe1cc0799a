"""Loading the weights of a base run into a model with another vocabulary."""

import numpy as np
import pytest

from latent_chat import InputError
from latent_chat.layers import VocabularyMapping

SOURCE_IDS = np.array([*range(5), *range(19, 5, -1), 7])  # The words are reversed, and the last one is new.
MAPPING = VocabularyMapping(SOURCE_IDS, np.arange(20) == 19, np.zeros(20))


def get_arrays(model):
    return {weight.path: weight.numpy() + (0.1 if weight.trainable else 0) for weight in model.weights}


@pytest.mark.parametrize("tie_embeddings", [False, True])
def test_rows_follow_their_tokens(create_model, tie_embeddings):
    model = create_model("dcvae", tie_embeddings=tie_embeddings)
    arrays, initial_bias = get_arrays(model), model.softmax.bias.numpy()
    model.load_base_weights(arrays, MAPPING)
    tables = [model.embedding.embeddings, model.keywords.sampler.word_clusters]
    for weight in tables + ([] if tie_embeddings else [model.bow.softmax.kernel]):
        np.testing.assert_array_equal(weight.numpy(), arrays[weight.path][SOURCE_IDS])
    expected_bias = [*arrays[model.softmax.bias.path][SOURCE_IDS[:-1]], initial_bias[-1]]
    np.testing.assert_array_equal(model.softmax.bias.numpy(), expected_bias)
    np.testing.assert_array_equal(model.decoder.readout.kernel.numpy(), arrays["decoder/readout/kernel"])


def test_context_copy_and_matching_layers_can_be_added(create_model):
    arrays = get_arrays(create_model("dcvae", context_turns=1, copy_words=False, matching_weight=0))
    model = create_model("dcvae")
    model.load_base_weights(arrays, MAPPING)
    for weight in model.encoder.weights:
        np.testing.assert_array_equal(weight.numpy(), arrays[weight.path])


def test_different_network_is_rejected(create_model):
    arrays = get_arrays(create_model("seq2seq"))
    with pytest.raises(InputError, match=r"has shape \(.*\) in the base run, but the settings require"):
        create_model("seq2seq", hidden_size=16).load_base_weights(arrays, MAPPING)
    with pytest.raises(InputError, match="no weight softmax/kernel"):
        create_model("seq2seq", tie_embeddings=False).load_base_weights(arrays, MAPPING)
