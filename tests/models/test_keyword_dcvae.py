import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from scipy.special import log_softmax

from latent_chat.text.tokens import END, PAD

QUERY = tf.constant([[5, 12, END]])
REPLY = tf.constant([[12, 13, 12, 19, 8, END]])
KEYWORDS = [PAD, 8, 12, 13]
DRAWS = 4000


@pytest.fixture
def model(create_model):
    return create_model("dcvae", posterior="reply", idf_power=2)


@pytest.fixture
def prior(model, create_request, idf):
    """p(z | QUERY) according to search, [V]."""
    starts, _ = model.start(create_request(QUERY, count=2 * len(idf)))
    keywords, firsts = np.unique(starts.keywords[0], return_index=True)  # Several starts have no keyword.
    return np.bincount(keywords, np.exp(starts.log_prior[0])[firsts], len(idf))


@pytest.fixture
def distances(model, compute_terms, create_request, compute_stepwise_nll, idf):
    """The distance from the teacher-forced NLL of each of DRAWS samples to the stepwise NLL under each of KEYWORDS."""
    request = create_request(tf.tile(QUERY, [4, 1]), keyword=tf.constant(KEYWORDS), allowed=tf.fill([len(idf)], False))
    stepwise = compute_stepwise_nll(model, *model.start(request), tf.tile(REPLY, [4, 1]))
    assert np.diff(np.sort(stepwise)).min() > 2e-3
    forced = compute_terms(model, tf.tile(QUERY, [DRAWS, 1]), tf.tile(REPLY, [DRAWS, 1]))["nll"]
    return np.abs(forced[:, None] - stepwise)


def test_teacher_forced_nll_equals_stepwise_nll_for_a_reply_word_or_none(distances):
    assert distances.min(axis=1).max() < 1e-3
    assert set(distances.argmin(axis=1)) == {0, 1, 2, 3}


def test_posterior_weights_each_word_once_by_idf(distances, idf):
    counts, weights = np.bincount(distances.argmin(axis=1))[1:], idf[KEYWORDS[1:]] ** 2
    assert stats.chisquare(counts, counts.sum() * weights / weights.sum()).pvalue > 1e-4


def test_kl_is_between_training_samples_and_search_prior(model, compute_terms, distances, prior):
    drawn = distances.argmin(axis=1)
    ratios = np.log(np.bincount(drawn) / DRAWS / prior[KEYWORDS])[drawn]
    assert compute_terms(model, QUERY, REPLY)["kl"][0] == pytest.approx(ratios.mean(), abs=4 * stats.sem(ratios))


def test_prior_sums_to_one_over_words_and_no_keyword(prior, idf):
    assert prior.sum() == pytest.approx(1, abs=1e-4)
    assert np.flatnonzero(prior).tolist() == [PAD, *np.flatnonzero(idf)]


def test_search_samples_first_keyword_from_prior_at_temperature_one(model, create_request, prior):
    seeds = tf.reshape(tf.range(2 * DRAWS), [-1, 2])
    starts, _ = model.start(create_request(tf.tile(QUERY, [DRAWS, 1]), seed=seeds))
    counts = np.bincount(starts.keywords[:, 0], minlength=len(prior))
    assert stats.chisquare(counts[prior > 0], DRAWS * prior[prior > 0] / prior.sum()).pvalue > 1e-4


def test_blocked_word_is_never_a_keyword(model, create_request, idf):
    starts, _ = model.start(create_request(QUERY, count=30, allowed=tf.range(len(idf)) < 9))
    assert set(starts.keywords[0].numpy()) == {PAD, 5, 6, 7, 8}


def test_bag_of_words_loss_sums_over_tokens_under_one_softmax(create_model, batch, compute_terms):
    model, (query, reply) = create_model("dcvae", tie_embeddings=False), batch
    inputs = {"query": query, "reply": reply, "seed": tf.constant([1, 2])}
    conditions = np.concatenate(keras.Model(model.input, model.bow.input[:2])(inputs), axis=1)
    hidden, softmax = model.bow.hidden, model.bow.softmax
    features = np.tanh(conditions @ hidden.kernel.numpy() + hidden.bias.numpy())
    nll = -log_softmax(features @ softmax.kernel.numpy().T + softmax.bias.numpy(), axis=-1)
    expected = [nll[row, np.trim_zeros(words)].sum() for row, words in enumerate(reply.numpy())]
    np.testing.assert_allclose(compute_terms(model, query, reply)["auxiliary"], expected, rtol=1e-4)
