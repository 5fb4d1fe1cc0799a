"""Maximum mutual information, MMI-bidi (Li et al., 2016)."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat import layers
from latent_chat.layers.base import serializable
from latent_chat.layers.shortlist import make_shortlist
from latent_chat.models.base import ReplyModel, shift_right
from latent_chat.models.contract import Request
from latent_chat.text.tokens import PAD


@serializable
class MMI(ReplyModel):
    """Two encoder-decoders that share no weight: one searches p(y | x), and p(x | y) re-ranks its hypotheses.

    The backward network's loss is the auxiliary one, so perplexity is that of the forward network.
    """

    kind = "mmi"
    has_latent = False

    def create_layers(self) -> None:
        super().create_layers()
        self.backward_embedding = self.create_embedding("backward_embedding")
        self.backward_encoder = layers.Encoder(self.settings.encoder_size, name="backward_encoder")
        self.backward_decoder = self.create_decoder("backward_decoder")
        self.backward_softmax = self.create_softmax("backward_softmax", self.backward_embedding)

    def loss_terms(self, query: Any, reply: Any, seed: Any) -> dict[str, Any]:
        terms, features = super().loss_terms(query, reply, seed), self.decode_backward(query, reply, seed)
        return terms | {"auxiliary": self.backward_softmax(self.output_dropout(features, seed), query, seed=seed)}

    def decode_backward(self, query: Any, reply: Any, seed: Any = None) -> Any:
        """Returns the features that predict each token of the query, [B, S, E]."""
        padding_mask = keras.ops.not_equal(reply, PAD)
        encoded, summary = self.backward_encoder(self.query_dropout(self.backward_embedding(reply), seed), padding_mask)
        previous = self.reply_dropout(self.backward_embedding(shift_right(query)), seed)
        return self.backward_decoder([previous], encoded, padding_mask, summary)[0]

    def rescore(self, request: Request, replies: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        """Returns the mean of both directions' log-likelihoods per token. If search has a shortlist, so do both."""

        def score_query(row: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            query, candidates = row[0][None, : tf.math.count_nonzero(row[0], dtype=tf.int32)], row[1]
            multiples = [tf.shape(candidates)[0], 1]
            features = self.decode_backward(tf.tile(query, multiples), candidates)
            full_softmax, size = self.backward_softmax, request.shortlist_size
            softmax, columns = make_shortlist(full_softmax, size, query) if size else (full_softmax, query)
            log_probs = tf.nn.log_softmax(softmax.compute_logits(tf.reshape(features, [-1, features.shape[-1]])))
            query_log_probs = tf.gather(log_probs, tf.reshape(tf.tile(columns, multiples), [-1]), batch_dims=1)
            return tf.reduce_mean(tf.reshape(query_log_probs, tf.shape(features)[:2]), axis=1)

        # Scoring a few queries at a time bounds the memory of the logits, which are [R, S, V] for each.
        backward_scores = tf.map_fn(
            score_query, (request.query, replies), parallel_iterations=4, fn_output_signature=tf.float32
        )
        return (scores + backward_scores) / 2
