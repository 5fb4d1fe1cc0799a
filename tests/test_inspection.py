import functools

import numpy as np
import pytest
import tensorflow as tf

from latent_chat import InputError
from latent_chat.inspection import Inspector
from latent_chat.text.tokens import END, PAD

MESSAGE, REPLY = "Do you like tea?", "No, I drink coffee."


@pytest.fixture(scope="module")
def get_inspector(get_trained_model):
    return functools.cache(lambda model: Inspector(get_trained_model(model).run))


def encode_tokens(inspector, tokens):
    return tf.constant([[*map(inspector.vocabulary.tokens.index, tokens.split()), END]])


def test_top_keywords_are_words_of_the_reply(get_inspector):
    clusters = get_inspector("dcvae").clusters(MESSAGE, words=2)
    assert next(iter(clusters[0].words)) in {"no", "i", "drink", "coffee"}
    assert clusters == sorted(clusters, key=lambda cluster: -cluster.probability)
    assert all(len(item.words) <= 2 and sum(item.words.values()) <= item.probability + 1e-6 for item in clusters)


def test_cluster_probabilities_and_no_keyword_sum_to_one(get_inspector):
    dcvae, query = get_inspector("dcvae"), encode_tokens(get_inspector("dcvae"), "do you like tea ?")
    no_keyword = np.exp(dcvae.model.compute_log_prior(query, dcvae.model.encode(query)[2])[0, PAD])
    assert sum(cluster.probability for cluster in dcvae.clusters(MESSAGE)) + no_keyword == pytest.approx(1, abs=1e-4)


def test_word_map_has_decoder_embeddings_and_no_blocked_word(get_inspector):
    dcvae = get_inspector("dcvae")
    word_map, clusters = dcvae.word_map(), dcvae.clusters("Did the parcel come?", words=100)
    assert {word: item.number for item in clusters for word in item.words} == dict(
        zip(word_map.words, word_map.clusters, strict=True)
    )
    assert "asshole" in set(dcvae.vocabulary.tokens) - set(word_map.words)
    embedded = dcvae.model.keywords.embed_keywords(encode_tokens(dcvae, " ".join(word_map.words)))[0, :-1]
    np.testing.assert_allclose(word_map.vectors + word_map.cluster_vectors[word_map.clusters], embedded, atol=1e-6)


def test_uncertainty_has_an_entry_for_each_token(get_inspector):
    right, wrong = (get_inspector("vad").uncertainty(MESSAGE, reply) for reply in (REPLY, "No, I drink beach."))
    assert [item.word.lower() for item in right] == ["no", ",", "i", "drink", "coffee", ".", "</s>"]
    assert right[4].probability > 0.5 > wrong[4].probability
    assert [item.spread for item in right[:5]] == [item.spread for item in wrong[:5]]  # The prior cannot see ahead.
    assert 0 < right[5].spread != wrong[5].spread


def test_attention_weights_are_those_of_the_decoder(get_inspector, monkeypatch):
    vad, recorded = get_inspector("vad"), []
    compute_weights = vad.model.decoder.attention.compute_weights
    monkeypatch.setattr(
        vad.model.decoder.attention,
        "compute_weights",
        lambda *arguments: recorded.append(compute_weights(*arguments)) or recorded[-1],
    )
    alignment = vad.attention(MESSAGE, REPLY)
    assert [token.lower() for token in alignment.message] == ["do", "you", "like", "tea", "?", "</s>"]
    np.testing.assert_allclose(alignment.weights, np.concatenate(recorded[: len(alignment.reply)])[:, 0], atol=1e-5)


def test_attention_depends_on_keyword(get_inspector):
    first, second = (get_inspector("dcvae").attention(MESSAGE, REPLY, word).weights for word in ("coffee", "beach"))
    assert not np.allclose(first, second)


def test_errors_name_their_cause(get_inspector, get_trained_model):
    with pytest.raises(InputError, match="this is a vad run, and only dcvae has clusters"):
        get_inspector("vad").clusters(MESSAGE)
    with pytest.raises(InputError, match="only vad has"):
        get_inspector("dcvae").uncertainty(MESSAGE, REPLY)
    with pytest.raises(InputError, match="unknown keyword 'zzyzx'"):
        get_inspector("dcvae").attention(MESSAGE, REPLY, "zzyzx")
    with pytest.raises(InputError, match="is not a run directory"):
        Inspector(get_trained_model("dcvae").export)
