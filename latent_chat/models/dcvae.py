"""The discrete CVAE (Gao et al., "A Discrete CVAE for Response Generation on Short-Text Conversation", EMNLP 2019)."""

from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from latent_chat import layers
from latent_chat.layers.base import Shape, serializable
from latent_chat.layers.keyword_latent import KeywordLatent, KeywordNetwork
from latent_chat.models import keywords
from latent_chat.models.base import ReplyModel
from latent_chat.models.contract import Request, Starts, WordStatistics
from latent_chat.models.keyword_dcvae import KeywordDCVAE
from latent_chat.text.tokens import FIRST_WORD


@serializable
class DCVAE(ReplyModel):
    """The paper's model, `posterior="learned"`: a CVAE whose latent z is a word of the vocabulary.

        log p(y | x) >= E_q[log p(y | x, z)] - KL(q(z | y, x) || p(z | x))    Eq. 1
        loss = -(that bound) - alpha * E_q[log p(y_bow | x, z)]               Eq. 7

    The prior, the posterior and the generator have separate encoders. `KeywordDCVAE` is the default model.
    """

    kind = "dcvae"
    required_settings: ClassVar = {"posterior": "learned"}

    def create_layers(self) -> None:
        super().create_layers()
        self.create_copy_and_matching_layers()  # not in the paper, and off in its preset
        settings = self.settings
        self.takes_keyword = settings.latents_are_words

        self.prior_encoder = layers.Encoder(settings.encoder_size, name="prior_encoder")
        prior = keywords.create_keyword_network(self, settings.clusters, "prior")  # Eq. 5

        self.posterior_query_encoder = layers.Encoder(settings.encoder_size, name="posterior_query_encoder")
        self.posterior_reply_encoder = layers.Encoder(settings.encoder_size, name="posterior_reply_encoder")
        posterior = keywords.create_keyword_network(self, settings.clusters, "posterior")  # Eq. 6

        self.bow = self.create_bag_of_words("bow")  # Eq. 8
        self.keywords = LearnedLatent(prior, posterior, keywords.create_latent_embedding(self), name="keywords")
        self.query_keyword = layers.QueryKeyword(self.vocabulary_size, name="query_keyword")  # for pre-training

    def adapt(self, words: WordStatistics) -> None:
        """Clusters all tokens but the special ones with K-means (section 3.2)."""
        super().adapt(words)
        is_eligible = np.arange(self.vocabulary_size) >= FIRST_WORD
        is_latent = keywords.initialize_latent(self.keywords, words, is_eligible, self.settings)
        self.query_keyword.idf.assign(words.idf * is_latent)

    def loss_terms(self, query: Any, reply: Any, seed: Any) -> dict[str, Any]:
        encoded, padding_mask, summary = self.encode(query, seed)
        prior_summary = self.summarise(query, self.prior_encoder)  # h_x^p in Eq. 5
        posterior_summary = self.summarise(query, self.posterior_query_encoder)
        posterior_summary += self.summarise(reply, self.posterior_reply_encoder)  # h_x^q + h_y^q in Eq. 6
        latent_embedding, kl, pretraining = self.keywords(
            prior_summary, posterior_summary, self.query_keyword(query), seed
        )
        features = self.decode_reply(  # The generation network, p(y | x, z).
            reply, encoded, padding_mask, summary, seed, self.at_every_step(latent_embedding, reply)
        )
        return {
            "kl": kl,
            "pretraining": pretraining,
            "auxiliary": self.bow([summary, latent_embedding], reply, seed),  # Eq. 8
            **self.compute_output_terms(features, query, encoded, summary, reply, seed),
        }

    def compute_log_prior(self, query: tf.Tensor, summary: tf.Tensor) -> tf.Tensor:
        """Returns log p(z | x) = log p(z | x, c) + log p(c | x), [B, V] (Eq. 10). It needs no generator's `summary`."""
        return self.keywords.sampler.log_probs(*self.keywords.prior(self.summarise(query, self.prior_encoder)))

    def start(self, request: Request) -> tuple[Starts, layers.Memory]:
        encoding = self.encode(request.query)
        log_prior = self.compute_log_prior(request.query, encoding[2])
        latents = keywords.sample_keywords(self.keywords, request, log_prior)
        return keywords.create_keyword_starts(self, request, encoding, latents, log_prior)

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> ReplyModel:
        """The `.keras` files of formats 1 and 2 name this class for both posteriors."""
        if cls is DCVAE and config["posterior"] == "reply":
            return KeywordDCVAE.from_config(config)
        return super().from_config(config)


class LearnedLatent(KeywordLatent):
    """Samples z from a posterior network over the whole vocabulary.

    The paper names no gradient estimator for the sample. This one is straight-through, to the expected embedding.
    """

    def __init__(
        self, prior: KeywordNetwork, posterior: KeywordNetwork, embedding: keras.layers.Embedding, **kwargs: Any
    ) -> None:
        super().__init__(prior, embedding, **kwargs)
        self.posterior = posterior

    def build(self, prior_summary_shape: Shape) -> None:
        super().build(prior_summary_shape)
        self.posterior.build(prior_summary_shape)

    def call(
        self,
        prior_summary: tf.Tensor,
        posterior_summary: tf.Tensor,
        query_keyword: tf.Tensor,
        seed: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the embedding of z, [B, E], the KL term, [B], and the pre-training loss on `query_keyword`, [B]."""
        log_prior = self.sampler.log_probs(*self.prior(prior_summary))  # Eq. 2, in the two stages of Eq. 10
        posterior_logits = self.posterior(posterior_summary)
        log_posterior = self.sampler.log_probs(*posterior_logits)  # Eq. 3, in the two stages of Eq. 9
        probs = tf.exp(log_posterior)  # [B, V]
        kl = tf.reduce_sum(probs * (log_posterior - log_prior), axis=1)  # Eq. 4

        _, keyword = self.sampler(*posterior_logits, seed)  # Eq. 9
        table = tf.stop_gradient(self.embed_keywords(tf.range(self.embedding.input_dim)))
        straight_through = tf.matmul(tf.cast(probs - tf.stop_gradient(probs), table.dtype), table)

        keyword_nll = -tf.gather(log_posterior + log_prior, query_keyword, batch_dims=1)
        pretraining = tf.where(self.sampler.get_clusters(query_keyword) >= 0, keyword_nll, 0.0)
        return self.embed_keywords(keyword) + straight_through, kl, pretraining
