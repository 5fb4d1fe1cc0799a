import numpy as np
import tensorflow as tf
from scipy.special import log_softmax, softmax

from latent_chat.layers import Copier, Matcher, WordSoftmax
from latent_chat.layers.matching import LOGIT_SCALE

QUERY, REPLY = np.int32([[7, 9, 7, 3], [8, 1, 3, 0]]), np.int32([[7, 6, 3], [8, 3, 0]])


def build_with_random_weights(layer, draw_normal, *shapes):
    layer.build(*shapes)
    for weight in layer.weights:
        weight.assign(draw_normal(*weight.shape))
    return layer


def test_copy_factor_applies_once_per_query_word_in_training_and_search(draw_normal):
    features, encoded = draw_normal(2, 3, 4), draw_normal(2, 4, 5)
    words = build_with_random_weights(WordSoftmax(12), draw_normal, features.shape)
    copier = build_with_random_weights(Copier(4), draw_normal, features.shape, QUERY.shape, encoded.shape)

    odds = softmax(features @ words.kernel.numpy().T + words.bias.numpy(), axis=-1)
    keys = encoded @ copier.to_key.kernel.numpy() + copier.to_key.bias.numpy()
    for row, position in [(0, 0), (0, 1), (1, 0)]:  # not the second 7, nor a special token
        odds[row, :, QUERY[row, position]] *= 1 + np.exp(
            features[row] @ keys[row, position, :4] / 2 + keys[row, position, 4]
        )
    expected = np.log(odds / odds.sum(axis=-1, keepdims=True))

    nll = -(np.take_along_axis(expected, REPLY[..., None], -1)[..., 0] * (REPLY > 0)).sum(axis=1)
    np.testing.assert_allclose(words(features, REPLY, copies=(QUERY, copier(features, QUERY, encoded))), nll, rtol=1e-5)
    flat = features.reshape(6, 4)
    boosted = copier.adjust_logits(
        words.compute_logits(flat), flat, copier.create_memory(tf.constant(QUERY), tf.constant(encoded))
    )
    np.testing.assert_allclose(log_softmax(boosted, axis=-1), expected.reshape(6, 12), atol=1e-5)


def test_matching_loss_is_in_batch_cross_entropy_without_padding_rows(draw_normal):
    query, encoded, reply = draw_normal(3, 4, 6), draw_normal(3, 4, 5), draw_normal(3, 2, 6)
    query_mask, reply_mask = np.arange(4) < np.c_[[4, 2, 0]], np.arange(2) < np.c_[[1, 2, 0]]
    matcher = build_with_random_weights(Matcher(6), draw_normal, query.shape, encoded.shape)

    def embed_text(words, states=None):
        vector = matcher.from_bag(np.mean(matcher.from_words(words), axis=0, keepdims=True))[0]
        vector += 0 if states is None else matcher.from_encoded(states.mean(axis=0, keepdims=True))[0]
        return vector / np.linalg.norm(vector)

    query_vectors = np.array([embed_text(query[0], encoded[0]), embed_text(query[1, :2], encoded[1, :2])])
    reply_vectors = np.array([embed_text(reply[0, :1]), embed_text(reply[1])])
    expected = -np.diag(log_softmax(LOGIT_SCALE * query_vectors @ reply_vectors.T, axis=1))
    np.testing.assert_allclose(matcher(query, encoded, query_mask, reply, reply_mask)[:2], expected, atol=1e-4)
