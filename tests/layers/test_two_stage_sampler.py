import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from scipy.special import softmax

from latent_chat.layers import TwoStageSampler

CLUSTERS = np.array([0, 3, -1, 0, 1, 3, 3, 0])  # Word 2 has no cluster, and cluster 2 has no word.
SEED = tf.constant([1, 2])


def compute_expected_probs(cluster_logits, word_logits):
    probs = np.zeros(len(CLUSTERS))
    for cluster, probability in zip([0, 1, 3], softmax(np.float64(cluster_logits[[0, 1, 3]])), strict=True):
        probs[cluster == CLUSTERS] = probability * softmax(np.float64(word_logits[cluster == CLUSTERS]))
    return probs


@pytest.mark.parametrize("spread", [1, 10])
def test_log_probs_are_product_of_two_softmaxes(draw_normal, spread):
    cluster_logits, word_logits = spread * draw_normal(20, 4), spread * draw_normal(20, 8)
    expected = np.array(list(map(compute_expected_probs, cluster_logits, word_logits)))
    sampler, subset = TwoStageSampler(CLUSTERS), np.tile(np.int32([7, 2, 1]), (20, 1))
    np.testing.assert_allclose(np.exp(sampler.log_probs(cluster_logits, word_logits)), expected, rtol=1e-4)
    np.testing.assert_allclose(
        np.exp(sampler.log_probs(cluster_logits, word_logits, subset)), expected[:, subset[0]], rtol=1e-4
    )


@pytest.mark.parametrize("jit_compile", [False, True])
def test_sample_frequencies_match_log_probs(draw_normal, jit_compile):
    cluster_logits, word_logits, draws = draw_normal(4), draw_normal(8), 30_000
    sample = tf.function(TwoStageSampler(CLUSTERS), jit_compile=jit_compile, autograph=False)
    clusters, words = sample(np.tile(cluster_logits, (draws, 1)), np.tile(word_logits, (draws, 1)), SEED)
    counts, expected = np.bincount(words, minlength=8), draws * compute_expected_probs(cluster_logits, word_logits)
    np.testing.assert_array_equal(clusters, CLUSTERS[words])
    assert counts[2] == 0
    assert stats.chisquare(counts[CLUSTERS >= 0], expected[CLUSTERS >= 0]).pvalue > 1e-4


def test_row_samples_among_its_candidate_words():
    words = tf.constant([[7, 4, 1], [0, 4, 6]] * 100)
    clusters, drawn = TwoStageSampler(CLUSTERS)(tf.zeros([200, 4]), tf.zeros([200, 3]), SEED, words)
    assert (set(drawn.numpy()[::2]), set(drawn.numpy()[1::2])) == ({7, 4, 1}, {0, 4, 6})
    np.testing.assert_array_equal(clusters, CLUSTERS[drawn])


def test_extreme_logits_give_finite_gradients(draw_normal):
    logits = [tf.constant(1e4 * draw_normal(3, 4)), tf.constant(1e4 * draw_normal(3, 8))]
    with tf.GradientTape() as tape:
        tape.watch(logits)
        log_probs = TwoStageSampler(CLUSTERS).log_probs(*logits)
    assert all(np.isfinite(values).all() for values in [log_probs, *tape.gradient(log_probs, logits)])
    np.testing.assert_allclose(np.exp(log_probs).sum(axis=1), 1, rtol=1e-4)


def test_user_model_follows_its_seed_and_is_saved(draw_normal, tmp_path):
    features, seed = keras.Input((5,)), keras.Input(batch_shape=(2,), dtype="int32")
    logits = [keras.layers.Dense(size, dtype="mixed_float16")(features) for size in (4, 8)]
    _, word = TwoStageSampler(CLUSTERS)(*logits, seed)
    model, inputs = keras.Model([features, seed], keras.layers.Embedding(8, 3)(word)), tf.constant(draw_normal(50, 5))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded([inputs, SEED]), model([inputs, SEED]))
    assert (model([inputs, SEED + 1]) != model([inputs, SEED])).numpy().any()
