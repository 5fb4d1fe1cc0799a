"""The default model: a DCVAE whose latent is a word of the reply."""

from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from latent_chat import layers
from latent_chat.layers.base import MASKED_LOGIT, Shape, serializable
from latent_chat.layers.keyword_latent import KeywordLatent
from latent_chat.layers.small_ops import add_to_columns, is_repeat
from latent_chat.models import keywords
from latent_chat.models.base import ReplyModel
from latent_chat.models.contract import Request, Starts, State, WordStatistics
from latent_chat.text.tokens import FIRST_WORD, PAD

STARTS_PER_EMPTY_KEYWORD = 6  # One start in this many has no keyword, for replies such as "No, I don't".
TYPICAL_REPLY_LENGTH = 10


@serializable
class KeywordDCVAE(ReplyModel):
    """The objective of `DCVAE` (Eq. 7) with `posterior="reply"`, and these departures from the paper:

    - The posterior is fixed: it picks a word of the reply by its rarity, or no word. So the latent cannot collapse.
    - The keyword's embedding conditions the decoder only until the keyword has been generated.
    - The prior and the generator share one encoder.
    """

    kind = "dcvae"
    required_settings: ClassVar = {"posterior": "reply"}

    def create_layers(self) -> None:
        super().create_layers()
        self.create_copy_and_matching_layers()
        self.takes_keyword = self.settings.latents_are_words
        self.bow = self.create_bag_of_words("bow")
        prior = keywords.create_keyword_network(self, self.settings.clusters + 1, "prior")
        self.keywords = ReplyWordLatent(prior, keywords.create_latent_embedding(self), name="keywords")
        self.reminder = Reminder(name="reminder")

    def adapt(self, words: WordStatistics) -> None:
        super().adapt(words)
        keywords.initialize_latent(self.keywords, words, words.idf > 0, self.settings)

    def loss_terms(self, query: Any, reply: Any, seed: Any) -> dict[str, Any]:
        encoded, padding_mask, summary = self.encode(query, seed)
        keyword, latent_embedding, kl = self.keywords(summary, query, reply, seed)
        guide = self.reminder(latent_embedding, keyword, reply)
        features = self.decode_reply(reply, encoded, padding_mask, summary, seed, guide)
        return {
            "kl": kl,
            "auxiliary": self.bow([summary, latent_embedding], reply, seed),
            **self.compute_output_terms(features, query, encoded, summary, reply, seed),
        }

    def compute_log_prior(self, query: tf.Tensor, summary: tf.Tensor) -> tf.Tensor:
        """Returns log p(z | x), [B, V]."""
        return self.keywords.compute_log_prior(summary, query)

    def start(self, request: Request) -> tuple[Starts, layers.Memory]:
        encoding = self.encode(request.query)
        log_prior = self.compute_log_prior(request.query, encoding[2])
        is_sampled = tf.range(request.count) < request.count - request.count // STARTS_PER_EMPTY_KEYWORD
        latents = keywords.sample_keywords(self.keywords, request, log_prior)
        latents = tf.where(is_sampled, latents, request.keyword[:, None])
        starts, memory = keywords.create_keyword_starts(self, request, encoding, latents, log_prior)
        return starts._replace(state=starts.state | {"keyword": latents}, alike=starts.alike | (latents == PAD)), memory

    def step(self, previous: tf.Tensor, state: State, memory: layers.Memory) -> tuple[tf.Tensor, State]:
        is_pending = tf.cast(previous != state["keyword"], state["guide"].dtype)
        return super().step(previous, state | {"guide": state["guide"] * is_pending[:, None]}, memory)


class ReplyWordLatent(KeywordLatent):
    """Samples a word of the reply in proportion to its weight, or PAD for none. PAD is alone in the last cluster.

    The prior learns a bonus for the words of the query.
    """

    def build(self, summary_shape: Shape) -> None:
        super().build(summary_shape)
        self.copy_bonus = layers.Linear(1, kernel_initializer="zeros", bias_initializer="ones", name="copy_bonus")
        self.copy_bonus.build(summary_shape)
        self.posterior_weights = self.add_word_statistic("posterior_weights")
        clusters = np.minimum(self.sampler.word_clusters.numpy(), self.cluster_count - 2)
        weights = (clusters >= 0).astype("float32")
        weights[PAD] = 1.0
        self.adapt(clusters, np.ones(len(clusters)), weights)

    def adapt(self, clusters: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> None:
        """Also initializes the prior's biases to the expected frequencies of the keywords."""
        clusters, counts = clusters.copy(), counts.astype("float64")
        clusters[PAD], counts[PAD] = self.cluster_count - 1, counts.sum() / TYPICAL_REPLY_LENGTH
        super().adapt(clusters, counts, weights)
        self.posterior_weights.assign(weights)
        self.prior.words.bias.assign(self.log_frequency)
        cluster_probs = np.bincount(clusters + 1, np.exp(self.log_frequency.numpy()), self.cluster_count + 1)[1:]
        self.prior.to_clusters.bias.assign(np.log(cluster_probs + 1e-12))

    def compute_log_prior(self, summary: tf.Tensor, query: tf.Tensor, words: tf.Tensor | None = None) -> tf.Tensor:
        """Returns log p(z | x) for all words, [B, V], or for `words`, [B, M] (Eq. 10)."""
        cluster_logits, logits = self.prior(summary)
        query_counts = add_to_columns(tf.zeros_like(logits), query, tf.cast(query >= FIRST_WORD, tf.float32))
        logits += tf.sign(query_counts) * tf.cast(self.copy_bonus(summary), tf.float32)
        return self.sampler.log_probs(cluster_logits, logits, words)

    def compute_posterior(self, reply: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the possible keywords, PAD and then the reply's tokens, and q(z | y) of each: both [B, 1 + T]."""
        words = tf.pad(reply, [[0, 0], [1, 0]], constant_values=PAD)
        weights = tf.where(is_repeat(words), 0.0, tf.gather(self.posterior_weights, words))
        return words, weights / tf.reduce_sum(weights, axis=1, keepdims=True)

    def call(
        self, summary: tf.Tensor, query: tf.Tensor, reply: tf.Tensor, seed: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns a keyword, [B], its embedding, [B, E], and the exact KL term, [B] (Eq. 4)."""
        words, probs = self.compute_posterior(reply)
        membership = tf.one_hot(self.sampler.get_clusters(words), self.cluster_count)
        cluster_probs = tf.einsum("bm,bmc->bc", probs, membership)
        _, keyword = self.sampler(_compute_finite_log(cluster_probs), _compute_finite_log(probs), seed, words)
        kl = tf.reduce_sum(probs * (_compute_finite_log(probs) - self.compute_log_prior(summary, query, words)), axis=1)
        return keyword, self.embed_keywords(keyword), kl


class Reminder(keras.layers.Layer):
    """Returns the keyword's embedding at each step up to the one that generates it, and zero after: [B, T, E]."""

    def call(self, embedding: tf.Tensor, keyword: tf.Tensor, reply: tf.Tensor) -> tf.Tensor:
        is_generated = tf.cumsum(tf.cast(reply == keyword[:, None], tf.int32), axis=1, exclusive=True) > 0
        is_pending = ~is_generated & (keyword != PAD)[:, None]
        return embedding[:, None] * tf.cast(is_pending, embedding.dtype)[..., None]


def _compute_finite_log(probs: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.math.log(probs), MASKED_LOGIT)
