"""CVAE, MMI, HGFU and MANM against independent computations."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, logsumexp

from latent_chat import layers
from latent_chat.embeddings.association import find_associated_words
from latent_chat.models.baselines.hgfu import FusionCell
from latent_chat.text.sequences import Pairs, Sequences
from latent_chat.text.tokens import END, PAD


def create_sequences(rows):
    return Sequences(np.concatenate(rows).astype("int32"), np.array([len(row) for row in rows]))


def test_query_keyword_has_highest_tf_idf():
    keyword = layers.QueryKeyword(8)
    keyword.idf.assign([0, 0, 0, 0, 0, 1.0, 1.5, 0])
    assert keyword(tf.constant([[5, 6, END], [5, 6, 5], [7, END, PAD]])).numpy().tolist() == [6, 5, PAD]


@pytest.mark.parametrize("keyword_features", [False, True])
def test_cvae_kl_is_that_of_two_gaussians(create_model, batch, compute_terms, keyword_features):
    model, (query, reply) = create_model("cvae", keyword_features=keyword_features), batch
    summary = model.encode(query)[2]
    assert summary.shape[1] == 24 + 24 * keyword_features
    posterior = model.posterior(tf.concat([summary, model.summarise(reply, model.encoder)], -1))
    (q_mean, q_raw), (p_mean, p_raw) = np.split(posterior.numpy(), 2, -1), np.split(model.prior(summary).numpy(), 2, -1)
    q_scale, p_scale = np.logaddexp(0, q_raw) + 1e-3, np.logaddexp(0, p_raw) + 1e-3
    expected = np.log(p_scale / q_scale) + (q_scale**2 + (q_mean - p_mean) ** 2) / (2 * p_scale**2) - 0.5
    np.testing.assert_allclose(compute_terms(model, query, reply)["kl"], expected.sum(-1), rtol=1e-4)


def test_manm_marginalizes_over_search_starts(create_model, batch, compute_terms, create_request, compute_stepwise_nll):
    model, (query, reply) = create_model("manm", mechanisms=3), batch
    starts, memory = model.start(create_request(query, 3))
    nll = compute_stepwise_nll(model, starts, memory, tf.repeat(reply, 3, axis=0)).reshape(-1, 3)
    np.testing.assert_allclose(np.exp(starts.log_prior).sum(1), 1, rtol=1e-5)
    np.testing.assert_allclose(
        compute_terms(model, query, reply)["nll"], -logsumexp(starts.log_prior - nll, 1), rtol=1e-4
    )
    assert np.ptp(nll, axis=1).min() > 0.01


def test_mmi_ranks_by_mean_of_both_directions(create_model, batch, create_request):
    model, backward, (query, reply) = create_model("mmi"), create_model("mmi"), batch
    weights = {weight.path: weight for weight in model.weights}
    for weight in backward.trainable_weights:  # The forward network of `backward` becomes the backward one of `model`.
        weight.assign(weights.get(f"backward_{weight.path}", weight))
    nll = backward({"query": reply, "reply": query, "seed": None})["nll"].numpy()
    scores = model.rescore(create_request(query), reply[:, None], tf.fill([3, 1], -2.0))
    np.testing.assert_allclose(scores[:, 0], (-2 - nll / [4, 2, 4]) / 2, rtol=1e-4)


def test_mmi_shortlist_restricts_backward_softmax(create_model, batch, create_request):
    shortlisted_model, full_model, (query, reply) = create_model("mmi"), create_model("mmi"), batch
    for row, words in enumerate(query.numpy()):
        is_listed = np.isin(range(20), [*range(7), *words])
        full_model.backward_softmax.bias.assign(
            np.where(is_listed, shortlisted_model.backward_softmax.bias.numpy(), -1e9)
        )
        actual = shortlisted_model.rescore(create_request(query, shortlist_size=7), reply[:, None], tf.zeros([3, 1]))
        expected = full_model.rescore(create_request(query), reply[:, None], tf.zeros([3, 1]))
        np.testing.assert_allclose(actual[row], expected[row], rtol=1e-5)


def test_associations_match_reference_pmi():
    generator = np.random.default_rng(0)
    queries, replies = ([generator.integers(5, 12, 3).tolist() for _ in range(200)] for _ in range(2))
    partners, strengths = find_associated_words(
        Pairs(create_sequences(queries), create_sequences(replies)), np.arange(12) >= 5, 2
    )
    for query_word in range(5, 12):
        in_query, pmi = np.array([query_word in query for query in queries]), {}
        for reply_word in range(5, 12):
            in_reply = np.array([reply_word in reply for reply in replies])
            pmi[reply_word] = max(np.log((in_query & in_reply).mean() / in_query.mean() / in_reply.mean()), 0)
        np.testing.assert_allclose(strengths[query_word], sorted(pmi.values())[:-3:-1], atol=1e-6)
        assert pmi[partners[query_word, 0]] == pytest.approx(max(pmi.values()))


def test_hgfu_takes_cue_from_reply_only_in_training(create_model):
    cues = create_model("hgfu").cues
    partners, strengths = np.zeros(cues.partners.shape, "int64"), np.zeros(cues.strengths.shape)
    partners[5, :3], strengths[5, :3] = [10, 11, 12], [3.0, 2.0, 1.0]
    partners[6, :1], strengths[6, :1] = [11], [1.5]
    cues.partners.assign(partners)
    cues.strengths.assign(strengths)
    query, reply = tf.constant([[5, END, PAD], [5, 6, END]]), tf.constant([[12, 13, END], [10, 12, END]])
    assert cues(query, reply).numpy().tolist() == [10, 11]
    assert cues(query, reply, training=True).numpy().tolist() == [12, 10]


def test_fusion_gate_mixes_both_grus():
    cell = FusionCell(4, 0, False)
    cell.build((None, 6))
    word, cue, state = (tf.random.stateless_normal([2, size], [size, seed]) for seed, size in enumerate((3, 3, 4)))

    def apply_affine(layer, inputs):
        return inputs @ layer.kernel.numpy() + layer.bias.numpy()

    a = np.tanh(apply_affine(cell.from_cue, cell.cue_gru(cue, [state])[0].numpy()))
    b = np.tanh(apply_affine(cell.from_word, cell.word_gru(word, [state])[0].numpy()))
    k = expit(apply_affine(cell.gate, np.concatenate([b, a], -1)))
    np.testing.assert_allclose(cell.recur(cell.project(word, cue), state)[0], k * a + (1 - k) * b, atol=1e-6)
