"""The hierarchical gated fusion unit (Yao et al., 2017)."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat import layers
from latent_chat.layers.base import Shape, serializable
from latent_chat.layers.small_ops import add_to_columns
from latent_chat.models.base import ReplyModel
from latent_chat.models.contract import Request, Starts, WordStatistics
from latent_chat.text.tokens import PAD

MAX_ASSOCIATIONS = 256  # for each query word, since a table of all pairs of words would not fit in memory


@serializable
class HGFU(ReplyModel):
    """A decoder that fuses a cue word into every step.

    The cue has the highest PMI with the query, summed over the query's words. Training takes it from the reply's
    words. Perplexity and search take it from all words, since they must not read the reply.
    """

    kind = "hgfu"
    takes_keyword = True

    def create_cell(self, context_size: int) -> keras.layers.Layer:
        return FusionCell(self.settings.hidden_size, context_size, self.settings.layer_norm, name="cell")

    def create_layers(self) -> None:
        super().create_layers()
        self.cues = Cues(self.vocabulary_size, name="cues")

    def adapt(self, words: WordStatistics) -> None:
        from latent_chat.embeddings.association import (
            find_associated_words,  # Replying needs no SciPy.
        )

        super().adapt(words)
        if words.pairs is not None:
            partners, strengths = find_associated_words(words.pairs, words.idf > 0, self.cues.partners.shape[1])
            self.cues.partners.assign(partners)
            self.cues.strengths.assign(strengths)
        self.cues.idf.assign(words.idf)

    def loss_terms(self, query: Any, reply: Any, seed: Any) -> dict[str, Any]:
        cue = self.at_every_step(self.embedding(self.cues(query, reply)), reply)
        features, _ = self.decoder([self.embed_previous_tokens(reply, seed), cue], *self.encode(query, seed))
        return {"nll": self.compute_nll(features, reply, seed)}

    def start(self, request: Request) -> tuple[Starts, layers.Memory]:
        cues = request.choose_keywords(self.cues.compute_associations(request.query))
        starts, memory = self.plain_starts(request, *self.encode(request.query), cue=self.embedding(cues))
        return starts._replace(keywords=cues, alike=request.keyword != PAD), memory

    def get_cell_inputs(self, previous: Any, state: dict[str, Any]) -> list[Any]:
        return [previous, state["cue"]]


class Cues(keras.layers.Layer):
    """Selects the cue word of each example, [B]."""

    def __init__(self, vocabulary_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        table = {
            "shape": (vocabulary_size, min(MAX_ASSOCIATIONS, vocabulary_size)),
            "initializer": "zeros",
            "trainable": False,
        }
        self.partners = self.add_weight(dtype="int64", name="partners", **table)
        self.strengths = self.add_weight(name="strengths", **table)
        self.idf = self.add_weight(shape=(vocabulary_size,), initializer="zeros", trainable=False, name="idf")

    def compute_associations(self, query: tf.Tensor) -> tf.Tensor:
        """Returns each word's summed PMI with the query, [B, V]. Ties go to the rarer word. Punctuation is masked."""
        batch_size = tf.shape(query)[0]
        words, pmi = (
            tf.reshape(tf.gather(table, query), [batch_size, -1]) for table in (self.partners, self.strengths)
        )
        summed = add_to_columns(tf.zeros([batch_size, self.idf.shape[0]]), tf.cast(words, tf.int32), pmi)
        return tf.where(self.idf > 0, summed + 1e-3 * self.idf, layers.MASKED_LOGIT)

    def call(self, query: tf.Tensor, reply: tf.Tensor, training: bool = False) -> tf.Tensor:
        association = self.compute_associations(query)
        if not training:
            return tf.argmax(association, axis=1, output_type=tf.int32)
        best = tf.argmax(tf.gather(association, reply, batch_dims=1), axis=1, output_type=tf.int32)
        return tf.gather(reply, best, batch_dims=1)


class FusionCell(keras.layers.Layer):
    """Two GRUs on one state, one reading the last word and one the cue, and a gate between them.

    a = tanh(W1 GRU(cue, h)),  b = tanh(W2 GRU(word, h)),  k = sigmoid(W3 [b; a]),  h = k a + (1 - k) b
    """

    def __init__(self, units: int, context_size: int, layer_norm: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.word_gru = layers.SplitGRUCell(units, context_size, layer_norm, name="word_gru")
        self.cue_gru = layers.SplitGRUCell(units, context_size, layer_norm, name="cue_gru")
        self.from_word = layers.Linear(units, activation="tanh", name="from_word")
        self.from_cue = layers.Linear(units, activation="tanh", name="from_cue")
        self.gate = layers.Linear(units, activation="sigmoid", name="gate")

    def build(self, input_shape: Shape) -> None:
        for gru, linear in (self.word_gru, self.from_word), (self.cue_gru, self.from_cue):
            gru.build((None, input_shape[-1] // 2))
            linear.build((None, self.units))
        self.gate.build((None, 2 * self.units))

    def project(self, word: tf.Tensor, cue: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.word_gru.project(word), self.cue_gru.project(cue)

    def recur(self, projected: tuple, state: tf.Tensor, context: tf.Tensor | None = None) -> tuple[tf.Tensor, tuple]:
        word = self.from_word(self.word_gru.recur(projected[0], state, context)[0])
        cue = self.from_cue(self.cue_gru.recur(projected[1], state, context)[0])
        return word + self.gate(tf.concat([word, cue], axis=-1)) * (cue - word), ()
