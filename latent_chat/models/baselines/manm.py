"""The mechanism-aware neural machine (Zhou et al., 2017)."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat import layers
from latent_chat.layers.base import MASKED_LOGIT, Shape, serializable
from latent_chat.models.base import ReplyModel
from latent_chat.models.contract import Request, Starts


@serializable
class MANM(ReplyModel):
    """A mixture of mechanisms, each a learned vector m that turns the query's summary into a context.

    loss = -log sum over m of p(m | x) p(y | m, x)

    The sum is exact, so there is no KL term. Search starts from the likeliest mechanisms.
    """

    kind = "manm"

    def create_layers(self) -> None:
        super().create_layers()
        self.diverter = Diverter(self.settings.mechanisms, self.settings.embedding_size, name="diverter")

    def loss_terms(self, query: Any, reply: Any, seed: Any) -> dict[str, Any]:
        encoded, padding_mask, summary = self.encode(query, seed)
        log_prior, contexts = self.diverter(summary)
        count = self.settings.mechanisms
        replies, encoded, padding_mask = (keras.ops.repeat(x, count, axis=0) for x in (reply, encoded, padding_mask))
        contexts = keras.ops.reshape(contexts, (-1, contexts.shape[-1]))  # [B * M, E]
        nll = self.reconstruct(replies, encoded, padding_mask, contexts, seed, self.at_every_step(contexts, replies))
        return {"nll": -keras.ops.logsumexp(log_prior - keras.ops.reshape(nll, (-1, count)), axis=1)}

    def start(self, request: Request) -> tuple[Starts, layers.Memory]:
        encoded, padding_mask, summary = self.encode(request.query)
        log_prior, contexts = self.diverter(summary)
        padding = tf.maximum(request.count - self.settings.mechanisms, 0)
        log_prior, order = tf.math.top_k(
            tf.pad(log_prior, [[0, 0], [0, padding]], constant_values=MASKED_LOGIT), request.count
        )
        contexts = tf.gather(contexts, order % self.settings.mechanisms, batch_dims=1)  # [B, G, E]
        state = {"hidden": self.decoder.bridge(contexts), "guide": contexts}
        starts = Starts(state, tf.zeros_like(order), log_prior, alike=tf.zeros_like(request.keyword, tf.bool))
        return starts, self.decoder.attention.create_memory(encoded, padding_mask)


class Diverter(keras.layers.Layer):
    """Returns log p(m | x) = log softmax(m . W c), [B, M], and each mechanism's context Linear([c; m]), [B, M, E]."""

    def __init__(self, mechanism_count: int, context_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mechanism_count, self.context_size = mechanism_count, context_size
        self.bilinear = layers.Linear(context_size, use_bias=False, name="bilinear")
        self.from_summary = layers.Linear(context_size, name="from_summary")
        self.from_mechanism = layers.Linear(context_size, use_bias=False, name="from_mechanism")

    def build(self, summary_shape: Shape) -> None:
        self.mechanisms = self.add_weight(
            shape=(self.mechanism_count, self.context_size), initializer="orthogonal", name="mechanisms"
        )
        self.bilinear.build(summary_shape)
        self.from_summary.build(summary_shape)
        self.from_mechanism.build((None, self.context_size))

    def call(self, summary: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mechanisms = tf.convert_to_tensor(self.mechanisms)
        logits = tf.matmul(self.bilinear(summary), mechanisms, transpose_b=True)
        contexts = self.from_summary(summary)[:, None] + self.from_mechanism(mechanisms)
        return tf.nn.log_softmax(tf.cast(logits, tf.float32)), contexts
