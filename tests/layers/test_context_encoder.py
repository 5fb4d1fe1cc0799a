import numpy as np
import pytest
import tensorflow as tf

from latent_chat.layers import ContextEncoder, Encoder
from latent_chat.text.tokens import END, PAD, START

EMBEDDING_SIZE, TURN_COUNT, RECURRENT_LENGTH = 4, 3, 4


@pytest.fixture
def layer(draw_normal):
    encoder = Encoder(3)
    encoder.build((None, None, EMBEDDING_SIZE))
    layer = ContextEncoder(encoder, TURN_COUNT, RECURRENT_LENGTH)
    layer.build((None, None, EMBEDDING_SIZE))
    return layer


def test_untrained_layer_encodes_one_message_as_its_encoder_does(layer, draw_normal):
    query, embedded = tf.constant([[5, 6, END, PAD, PAD, PAD]]), tf.constant(draw_normal(1, 6, EMBEDDING_SIZE))
    (states, summary), (expected_states, expected_summary) = layer(embedded, query), layer.encoder(embedded, query > 0)
    np.testing.assert_allclose(states[:, :3], expected_states[:, :3], atol=1e-6)
    np.testing.assert_allclose(summary, expected_summary, atol=1e-6)


@pytest.mark.parametrize(
    ("query", "turns", "roles"),
    [
        ([5, END, 6, 7, START, 8, END, PAD], [0, 0, 1, 1, 1, 2, 2], [0, 0, 1, 1, 1, 0, 0]),
        ([5, START, 6, END, 7, 8, START], [0, 0, 1, 1, 2, 2, 2], [1, 1, 0, 0, 1, 1, 1]),
        ([5, 6, 7, END, 8, 9], [0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 1, 1]),  # The last turn is cut before its marker.
    ],
)
def test_states_and_summary_match_reference(layer, draw_normal, query, turns, roles):
    for weight in layer.weights:
        weight.assign(draw_normal(*weight.shape) / 2)
    embedded, turns = draw_normal(1, len(query), EMBEDDING_SIZE), np.array(turns)
    states, summary = layer(tf.constant(embedded), tf.constant([query]))

    inputs = embedded[0, : len(turns)] + layer.turn_embeddings.numpy()[2 * turns + roles]
    recent, expected_summary = layer.encoder(inputs[None, :RECURRENT_LENGTH], tf.fill([1, RECURRENT_LENGTH], True))
    bigrams = np.array([inputs[index - 1 : index + 1].ravel() for index in range(RECURRENT_LENGTH, len(turns))])
    expected_states = np.concatenate([recent[0], layer.convolution(bigrams)])
    means = [expected_states[turns == turn].sum(0) / max((turns == turn).sum(), 1) for turn in range(TURN_COUNT)]
    expected_summary += layer.from_turns(np.concatenate(means, dtype=np.float32)[None])
    np.testing.assert_allclose(states[0, : len(turns)], expected_states, atol=1e-5)
    np.testing.assert_allclose(summary, expected_summary, atol=1e-5)
