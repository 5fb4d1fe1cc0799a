"""The papers' presets at a tiny size, and the DCVAE paper's own model with its ablations."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from latent_chat import layers
from latent_chat.config import Settings
from latent_chat.text.tokens import FIRST_WORD


def test_presets_have_the_papers_hyperparameters():
    vad, dcvae = Settings(model="vad", preset="vad-paper"), Settings(preset="dcvae-paper")
    assert (vad.embedding_size, vad.hidden_size, vad.latent_size, vad.kl_anneal_steps) == (300, 512, 400, 100_000)
    assert (vad.learning_rate, vad.clip_norm, vad.beam_size, vad.min_length, vad.layer_norm) == (1e-4, 1, 1, 6, True)
    assert (dcvae.embedding_size, dcvae.hidden_size, dcvae.vocabulary_size) == (620, 1024, 50_000)
    assert (dcvae.learning_rate, dcvae.batch_size, dcvae.beam_size, dcvae.clusters) == (1e-4, 128, 10, 10)
    assert not (vad.no_repeat_ngram or dcvae.no_repeat_ngram or dcvae.keyword_required or dcvae.latent_feed)


@pytest.mark.parametrize("preset", ["vad-paper", "dcvae-paper"])
def test_every_weight_has_a_gradient(create_model, batch, model_name, preset):
    model = create_model(model_name, preset=preset, pretrain_steps=0)
    with tf.GradientTape() as tape:
        loss = model.sum_loss_terms(*batch, tf.constant([1, 2]), tf.constant(5))["loss"]
    for weight, gradient in zip(model.trainable_weights, tape.gradient(loss, model.trainable_weights), strict=True):
        assert gradient is not None and 0 < np.abs(tf.convert_to_tensor(gradient)).max() < np.inf, weight.path


@pytest.fixture
def create_paper_dcvae(create_model):
    return lambda **settings: create_model("dcvae", preset="dcvae-paper", **settings)


def compute_two_stage_probs(model, logits):
    cluster_logits, word_logits = (part.numpy().astype(float) for part in logits)
    clusters, probs = model.keywords.sampler.word_clusters.numpy(), np.zeros_like(word_logits)
    used_clusters = np.unique(clusters[clusters >= 0])
    for cluster, probability in zip(used_clusters, softmax(cluster_logits[:, used_clusters], 1).T, strict=True):
        probs[:, clusters == cluster] = probability[:, None] * softmax(word_logits[:, clusters == cluster], 1)
    return probs


def compute_prior_and_posterior(model, query, reply):
    pair = model.summarise(query, model.posterior_query_encoder) + model.summarise(reply, model.posterior_reply_encoder)
    prior = model.keywords.prior(model.summarise(query, model.prior_encoder))
    return compute_two_stage_probs(model, prior), compute_two_stage_probs(model, model.keywords.posterior(pair))


@pytest.mark.parametrize("ablation", [{}, {"clusters": 1}, {"latents_are_words": False}, {"latent_words": 6}], ids=str)
def test_learned_kl_is_sum_over_all_words(create_paper_dcvae, batch, compute_terms, ablation):
    model = create_paper_dcvae(**ablation)
    prior, posterior = compute_prior_and_posterior(model, *batch)
    latents = np.flatnonzero(prior[0])
    assert latents.tolist() == list(range(FIRST_WORD, FIRST_WORD + ablation.get("latent_words", 15)))
    expected = (posterior[:, latents] * np.log(posterior[:, latents] / prior[:, latents])).sum(1)
    np.testing.assert_allclose(compute_terms(model, *batch)["kl"], expected, rtol=1e-4)
    assert sum(isinstance(layer, layers.Encoder) for layer in model.layers) == 4
    assert (model.keywords.embedding is model.embedding) == ablation.get("latents_are_words", True)


def test_pretraining_fits_prior_and_posterior_but_not_generator(create_paper_dcvae, batch):
    model = create_paper_dcvae(pretrain_steps=3)
    prior, posterior = compute_prior_and_posterior(model, *batch)
    with tf.GradientTape() as tape:
        loss = model.sum_loss_terms(*batch, None, tf.constant(2))["loss"]
    assert float(loss) == pytest.approx(-np.log((prior * posterior)[[0, 1, 2], [7, 8, 9]]).sum(), rel=1e-4)
    assert not np.any(tape.gradient(loss, model.decoder.readout.kernel))
    assert float(model.sum_loss_terms(*batch, None, tf.constant(3))["loss"]) > float(loss)


def test_reconstruction_gradient_reaches_posterior(create_paper_dcvae, batch):
    model = create_paper_dcvae()
    with tf.GradientTape() as tape:
        nll = model.sum_loss_terms(*batch)["nll"]
    assert np.any(tape.gradient(nll, model.keywords.posterior.hidden.kernel))
