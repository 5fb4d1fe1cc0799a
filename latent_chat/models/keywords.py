"""The construction, initialisation and search of a keyword latent, which `DCVAE` and `KeywordDCVAE` share."""

import keras
import numpy as np
import tensorflow as tf

from latent_chat import layers
from latent_chat.config import ModelSettings
from latent_chat.layers.keyword_latent import KeywordLatent, KeywordNetwork
from latent_chat.models.base import ReplyModel
from latent_chat.models.contract import Request, Starts, WordStatistics
from latent_chat.text.tokens import PAD

NO_KEYWORD_IDF = 2.0  # PAD, which stands for no keyword, has the weight of a common word.


def create_keyword_network(model: ReplyModel, cluster_count: int, name: str) -> KeywordNetwork:
    settings = model.settings
    hidden_size = settings.embedding_size if settings.tie_embeddings else settings.hidden_size
    return KeywordNetwork(model.create_softmax("softmax"), hidden_size, cluster_count, name=name)


def create_latent_embedding(model: ReplyModel) -> keras.layers.Embedding:
    """Returns the word embedding or, for the ablation DCVAE-CD, a separate table of categories."""
    if model.settings.latents_are_words:
        return model.embedding
    return keras.layers.Embedding(model.vocabulary_size, model.settings.embedding_size, name="categories")


def initialize_latent(
    latent: KeywordLatent, words: WordStatistics, is_eligible: np.ndarray, settings: ModelSettings
) -> np.ndarray:
    """Clusters the words that are `is_eligible`, [V], up to `latent_words` of them. Returns the mask of those."""
    from latent_chat.embeddings.clustering import cluster_words  # Replying should not wait for scikit-learn's import.

    is_latent = is_eligible & (np.cumsum(is_eligible) <= (settings.latent_words or len(is_eligible)))
    if settings.latents_are_words:
        clusters = cluster_words(words.vectors, is_latent, settings.clusters)
    else:
        clusters = np.where(is_latent, np.arange(len(is_latent)) % settings.clusters, -1)
    weights = np.where(is_latent, words.idf**settings.idf_power, 0.0)
    weights[PAD] = NO_KEYWORD_IDF**settings.idf_power
    latent.adapt(clusters, words.counts, weights)
    return is_latent


def sample_keywords(latent: KeywordLatent, request: Request, log_prior: tf.Tensor) -> tf.Tensor:
    """Returns G keywords for each query, int32[B, G], from `log_prior`, [B, V], with a bonus for rare words."""
    return request.choose_keywords(log_prior - request.keyword_rarity * latent.log_frequency)


def create_keyword_starts(
    model: ReplyModel, request: Request, encoding: tuple[tf.Tensor, ...], keywords: tf.Tensor, log_prior: tf.Tensor
) -> tuple[Starts, layers.Memory]:
    """Returns a start for each of `keywords`, [B, G]. `encoding` is the result of `model.encode`."""
    embedded = model.keywords.embed_keywords(keywords)
    guide = embedded * tf.cast(keywords != PAD, embedded.dtype)[..., None]
    starts, memory = model.plain_starts(request, *encoding, guide=guide)
    is_forced = (request.keyword != PAD)[:, None]
    return starts._replace(
        keywords=keywords if model.settings.latents_are_words else starts.keywords,
        log_prior=tf.where(is_forced, 0.0, tf.gather(log_prior, keywords, batch_dims=1)),
        alike=is_forced,
    ), memory
