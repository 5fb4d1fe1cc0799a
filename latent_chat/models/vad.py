"""The variational autoregressive decoder (Du et al., "Variational Autoregressive Decoder for Neural Response
Generation", EMNLP 2018)."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat import layers
from latent_chat.layers.base import serializable
from latent_chat.layers.noise import normal
from latent_chat.models.base import ReplyModel
from latent_chat.models.contract import Request, Starts, State
from latent_chat.text.tokens import PAD


@serializable
class VAD(ReplyModel):
    """A decoder that samples a Gaussian latent z_t for every token. c_t is attention's context vector.

        h_t = GRU([y_t-1, c_t, z_t], h_t-1)                                              Eq. 3
        p(y_t | y_<t, z_t, x) = f_output([h_t, c_t])                                     Eq. 4
        b_t = GRU(y_t+1, b_t+1)                                                          Eq. 5
        q(z_t | y, x) = Normal(f_infer([h_t-1, c_t, b_t]))                               Eq. 6, 7
        p(z_t | y_<t, x) = Normal(f_prior([h_t-1, c_t]))                                 Eq. 8, 9
        p(bag of y_>t | z_t) = f_auxiliary(z_t)                                          Eq. 10
        loss = sum over t of -log p(y_t | ...) + KL(q || p) - alpha * log p(bag | z_t)   Eq. 11

    Search samples from the prior, with its scale times the temperature. The preset `vad-paper` follows these equations;
    `docs/models.md` lists where the default departs from them.
    """

    kind = "vad"

    def create_cell(self, context_size: int) -> keras.layers.Layer:
        """Returns the cell of Eq. 3, which holds the posterior (Eq. 6, 7) and the prior (Eq. 8, 9)."""
        settings = self.settings
        return layers.VariationalGRUCell(
            settings.hidden_size,
            settings.latent_size,
            settings.future_size,
            context_size,
            settings.latent_sees_words,
            settings.layer_norm,
            name="cell",
        )

    def create_layers(self) -> None:
        super().create_layers()  # the encoder (Eq. 1), attention (Eq. 2), the cell (Eq. 3) and f_output (Eq. 4)
        self.create_copy_and_matching_layers()  # not in the paper, and off in its preset
        settings = self.settings
        self.backward = layers.GRU(settings.future_size, reverse=True, name="backward")  # Eq. 5
        self.noise = layers.GaussianNoise(settings.latent_size, name="noise")  # reparameterises Eq. 7
        self.sbow_features = layers.Linear(settings.embedding_size, activation="tanh", name="sbow_features")  # Eq. 10
        self.sbow_softmax = self.create_softmax("sbow_softmax")
        self.later_words = LaterWords(settings.sbow_window, name="later_words")

    def loss_terms(self, query: Any, reply: Any, seed: Any) -> dict[str, Any]:
        """Returns the three terms of Eq. 11."""
        encoded, query_mask, summary = self.encode(query, seed)
        reply_mask = keras.ops.not_equal(reply, PAD)
        future, _ = self.backward(self.embedding(reply), reply_mask)  # [B, T, F], from the end back to token t
        if not self.settings.latent_sees_words:
            future = keras.ops.pad(future, [[0, 0], [0, 1], [0, 0]])[:, 1:]  # Eq. 5 excludes token t.
        inputs = [self.embed_previous_tokens(reply, seed), self.noise(reply, seed), future]
        features, (latent, kl) = self.decoder(inputs, encoded, query_mask, summary)  # Eq. 3, 6 to 9
        return {
            **self.compute_output_terms(features, query, encoded, summary, reply, seed),  # Eq. 4
            "kl": keras.ops.sum(keras.ops.where(reply_mask, kl, 0.0), axis=1),
            "auxiliary": self.sbow_softmax(self.sbow_features(latent), reply, self.later_words(reply_mask), seed),
        }

    def start(self, request: Request) -> tuple[Starts, layers.Memory]:
        starts, memory = super().start(request)
        shape = [request.count, request.length, self.settings.latent_size]
        noise = normal(request.seed, shape) * request.temperature[:, None, None, None]  # [B, G, T, Z]
        return starts._replace(state=starts.state | {"noise": noise}, alike=request.temperature == 0), memory

    def get_cell_inputs(self, previous: Any, state: dict[str, Any]) -> list[Any]:
        """Passes no backward state, so the cell samples from the prior."""
        return [previous, state["noise"][:, 0]]

    def step(self, previous: tf.Tensor, state: State, memory: layers.Memory) -> tuple[tf.Tensor, State]:
        logits, state = super().step(previous, state, memory)
        return logits, state | {"noise": state["noise"][:, 1:]}


class LaterWords(keras.layers.Layer):
    """Returns the weight of token j in the bag of step t, [B, T, T]: 1 if j > t, or a mean over the next `window`."""

    def __init__(self, window: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.window = window

    def call(self, padding_mask: tf.Tensor) -> tf.Tensor:
        positions = tf.range(tf.shape(padding_mask)[1])
        offsets = positions[None] - positions[:, None]
        is_later = (offsets > 0) & padding_mask[:, None]
        if not self.window:
            return tf.cast(is_later, tf.float32)
        in_window = tf.cast(is_later & (offsets <= self.window), tf.float32)
        return tf.math.divide_no_nan(in_window, tf.reduce_sum(in_window, axis=-1, keepdims=True))
