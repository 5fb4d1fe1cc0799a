"""The conditional VAE with one Gaussian latent for a reply (Serban et al., 2017; Zhao et al., 2017)."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat import layers
from latent_chat.layers.base import serializable
from latent_chat.layers.noise import normal
from latent_chat.models.base import ReplyModel
from latent_chat.models.contract import Request, Starts, WordStatistics


@serializable
class CVAE(ReplyModel):
    """loss = -log p(y | x, z) + KL(q(z | x, y) || p(z | x)) + alpha * BOW(y | x, z)

    `auxiliary_weight=0` is the plain model. With `keyword_features`, the vector of the query's TF-IDF keyword joins
    the query's summary, as in the DCVAE paper's comparison.
    """

    kind = "cvae"

    def create_layers(self) -> None:
        super().create_layers()
        size = self.settings.latent_size
        self.prior = layers.Linear(2 * size, name="prior")
        self.posterior = layers.Linear(2 * size, name="posterior")
        self.noise = layers.GaussianNoise(size, name="noise")
        self.gaussian = layers.GaussianLatent(name="gaussian")
        self.bow = self.create_bag_of_words("bow")
        if self.settings.keyword_features:
            self.query_keyword = layers.QueryKeyword(self.vocabulary_size, name="query_keyword")

    def adapt(self, words: WordStatistics) -> None:
        super().adapt(words)
        if self.settings.keyword_features:
            self.query_keyword.idf.assign(words.idf)

    def encode(self, query: Any, seed: Any = None) -> tuple[Any, Any, Any]:
        encoded, padding_mask, summary = super().encode(query, seed)
        if self.settings.keyword_features:
            summary = keras.ops.concatenate([summary, self.embedding(self.query_keyword(query))], axis=-1)
        return encoded, padding_mask, summary

    def loss_terms(self, query: Any, reply: Any, seed: Any) -> dict[str, Any]:
        encoded, padding_mask, summary = self.encode(query, seed)
        posterior = self.posterior(keras.ops.concatenate([summary, self.summarise(reply, self.encoder)], axis=-1))
        latent, kl = self.gaussian(self.noise(reply, seed)[:, 0], self.prior(summary), posterior)
        latent = keras.ops.cast(latent, summary.dtype)
        return {
            "nll": self.reconstruct(reply, encoded, padding_mask, summary, seed, self.at_every_step(latent, reply)),
            "kl": kl,
            "auxiliary": self.bow([summary, latent], reply, seed),
        }

    def start(self, request: Request) -> tuple[Starts, layers.Memory]:
        encoded, padding_mask, summary = self.encode(request.query)
        noise = normal(request.seed, [request.count, self.settings.latent_size]) * request.temperature[:, None, None]
        latent, _ = self.gaussian(noise, self.prior(summary)[:, None])  # [B, G, Z]
        starts, memory = self.plain_starts(
            request, encoded, padding_mask, summary, guide=tf.cast(latent, summary.dtype)
        )
        return starts._replace(alike=request.temperature == 0), memory
