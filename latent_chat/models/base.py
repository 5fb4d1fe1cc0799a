"""The base class of all models: an embedding, an encoder, an attentional decoder and a softmax."""

from typing import Any, ClassVar

import keras
import tensorflow as tf

from latent_chat import layers
from latent_chat.config import MODEL_NAMES, Settings
from latent_chat.layers.vocabulary_mapping import WeightArrays
from latent_chat.migrations import LATER_SETTINGS
from latent_chat.models.contract import Request, Starts, State, WordStatistics
from latent_chat.models.initialization import apply_word_statistics, assign_base_weights
from latent_chat.models.losses import LossSums, sum_batch_losses
from latent_chat.models.optimization import GradientUpdate, create_optimizer
from latent_chat.text.tokens import PAD, START

REFERENCE_BATCH_TOKENS = 64 * 32  # the batch for which `softmax_samples` is the sample count


class ReplyModel(keras.Model):
    """A functional model from `query`, `reply` and an optional `seed` to the loss terms of each example.

    It takes the vocabulary size and any settings: `VAD(8000, hidden_size=512)`. By itself it is an encoder-decoder. A
    subclass adds a latent: its layers in `create_layers`, its losses in `loss_terms`, and its search in `start` and
    `step`.

    A batch is `(query, reply)`: token ids, each row ending in END and padded with PAD. A row that is all padding fills
    a batch and does not count. `layers.ContextEncoder` describes a query of several turns.
    """

    kind: ClassVar[str] = "seq2seq"  # its name in `--model`
    required_settings: ClassVar[dict[str, Any]] = {}  # values that tell it from another class of the same `kind`
    takes_keyword: bool = False
    has_latent: ClassVar[bool] = True  # Without a latent, more replies come from a wider beam and not from more starts.

    context_encoder: layers.ContextEncoder | None = None
    copier: layers.Copier | None = None
    matcher: layers.Matcher | None = None

    def __init__(self, vocabulary_size: int, name: str | None = None, **settings: Any) -> None:
        overrides = self.required_settings | {"vocabulary_size": max(vocabulary_size, 8)}
        self.settings = Settings.parse({"model": self.kind} | settings | overrides)
        self.vocabulary_size = vocabulary_size
        self.vocabulary_layers: list[keras.layers.Layer] = []  # every word embedding and softmax, at any depth
        self.create_layers()
        inputs = {
            "query": keras.Input((None,), dtype="int32", name="query"),
            "reply": keras.Input((None,), dtype="int32", name="reply"),
            "seed": keras.Input(batch_shape=(2,), dtype="int32", name="seed", optional=True),
        }
        super().__init__(inputs, self.loss_terms(**inputs), name=name or self.kind)
        # The optimizer does not count a skipped step, so its count would seed the same noise again.
        self.steps_taken = self.add_weight(
            initializer="zeros", dtype="int64", trainable=False, aggregation="only_first_replica", name="steps_taken"
        )
        self.trackers = [keras.metrics.Mean(name=name, dtype="float32") for name in ("loss", "nll", "kl")]

    def get_config(self) -> dict[str, Any]:
        return self.settings.model_dump(mode="json") | {"vocabulary_size": self.vocabulary_size, "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "ReplyModel":
        return cls(**LATER_SETTINGS | config)

    # Layers.

    def create_layers(self) -> None:
        settings = self.settings
        self.embedding = self.create_embedding("embedding")
        self.encoder = layers.Encoder(settings.encoder_size, name="encoder")
        self.decoder = self.create_decoder("decoder")
        self.softmax = self.create_softmax("softmax")
        self.query_dropout = layers.SeededDropout(settings.dropout, name="query_dropout")
        self.reply_dropout = layers.SeededDropout(settings.dropout, name="reply_dropout")
        self.output_dropout = layers.SeededDropout(settings.dropout, name="output_dropout")
        if settings.context_turns > 1:
            self.encoder.build((None, None, settings.embedding_size))  # Built here, its weights keep their paths.
            self.context_encoder = layers.ContextEncoder(
                self.encoder, settings.context_turns, settings.lengths[0] + 1, name="context_encoder"
            )

    def create_copy_and_matching_layers(self) -> None:
        """Creates the layers that `copy_words` and `matching_weight` enable. `compute_output_terms` trains them."""
        settings = self.settings
        if settings.copy_words:
            self.copier = layers.Copier(settings.embedding_size, name="copier")
        if settings.matching_weight:
            self.matcher = layers.Matcher(settings.embedding_size, name="matcher")
            self.matching_dropout = layers.SeededDropout(settings.dropout, name="matching_dropout")

    def create_cell(self, context_size: int) -> keras.layers.Layer:
        return layers.SplitGRUCell(self.settings.hidden_size, context_size, self.settings.layer_norm, name="cell")

    def create_embedding(self, name: str) -> keras.layers.Embedding:
        embedding = keras.layers.Embedding(self.vocabulary_size, self.settings.embedding_size, name=name)
        self.vocabulary_layers.append(embedding)
        return embedding

    def create_decoder(self, name: str) -> layers.Decoder:
        settings = self.settings
        cell = self.create_cell(2 * settings.encoder_size if settings.context_feed else 0)
        attention = layers.Attention(settings.attention_size, settings.attention == "additive", name="attention")
        return layers.Decoder(cell, attention, settings.embedding_size, settings.context_feed, name=name)

    def create_softmax(self, name: str, embedding: keras.layers.Embedding | None = None) -> layers.WordSoftmax:
        settings = self.settings
        tied_to = (embedding or self.embedding) if settings.tie_embeddings else None
        # The samples include the batch's own tokens, whose number grows as a power of its size (Heaps' law).
        growth = max(settings.batch_size * settings.lengths[1] / REFERENCE_BATCH_TOKENS, 1) ** 0.6
        softmax = layers.WordSoftmax(self.vocabulary_size, tied_to, int(settings.softmax_samples * growth), name=name)
        self.vocabulary_layers.append(softmax)
        return softmax

    def create_bag_of_words(self, name: str) -> layers.BagOfWords:
        return layers.BagOfWords(self.create_softmax("softmax"), self.settings.embedding_size, name=name)

    def adapt(self, words: WordStatistics) -> None:
        """Initialises the weights from the statistics of the training corpus."""
        apply_word_statistics(self, words)

    def load_base_weights(self, base_arrays: WeightArrays, mapping: layers.VocabularyMapping) -> None:
        """Loads the weights of the run that this model fine-tunes. Call `adapt` first."""
        assign_base_weights(self, base_arrays, mapping)

    # The loss. These methods run once, on symbolic tensors, to connect the layers.

    def loss_terms(self, query: Any, reply: Any, seed: Any) -> dict[str, Any]:
        """Returns `nll` and any other terms, float32[B] each. `models.losses` has their weights."""
        return {"nll": self.reconstruct(reply, *self.encode(query, seed), seed)}

    def encode(self, query: Any, seed: Any = None) -> tuple[Any, Any, Any]:
        """Returns the query's states, [B, S, D], its padding mask (true at tokens), [B, S], and its summary, [B, D]."""
        padding_mask, embedded = keras.ops.not_equal(query, PAD), self.query_dropout(self.embedding(query), seed)
        if self.context_encoder:
            encoded, summary = self.context_encoder(embedded, query)
        else:
            encoded, summary = self.encoder(embedded, padding_mask)
        return encoded, padding_mask, summary

    def summarise(self, tokens: Any, encoder: layers.Encoder) -> Any:
        """Returns the final states of `encoder` over `tokens`, [B, D]."""
        return encoder(self.embedding(tokens), keras.ops.not_equal(tokens, PAD))[1]

    def reconstruct(self, reply: Any, encoded: Any, present: Any, summary: Any, seed: Any, guide: Any = None) -> Any:
        """Returns -log p(y | x), [B], from the results of `encode`.

        `guide`, [B, T, D], is a latent's embedding. It joins the output and, with `latent_feed`, the cell's input.
        """
        return self.compute_nll(self.decode_reply(reply, encoded, present, summary, seed, guide), reply, seed)

    def decode_reply(
        self, reply: Any, encoded: Any, padding_mask: Any, summary: Any, seed: Any, guide: Any = None
    ) -> Any:
        """Returns the features that predict each token of `reply` under teacher forcing, [B, T, E]."""
        state = {} if guide is None else {"guide": guide}
        inputs = self.get_cell_inputs(self.embed_previous_tokens(reply, seed), state)
        return self.decoder(inputs, encoded, padding_mask, summary, guide)[0]

    def embed_previous_tokens(self, reply: Any, seed: Any) -> Any:
        return self.reply_dropout(self.embedding(shift_right(reply)), seed)

    def get_cell_inputs(self, previous: Any, state: dict[str, Any]) -> list[Any]:
        """Returns the arguments of the cell's `project`, from the embedding of the `previous` token."""
        if "guide" in state and self.settings.latent_feed:
            return [keras.ops.concatenate([previous, state["guide"]], axis=-1)]
        return [previous]

    def compute_nll(self, features: Any, reply: Any, seed: Any) -> Any:
        return self.softmax(self.output_dropout(features, seed), reply, seed=seed)

    def compute_output_terms(
        self, features: Any, query: Any, encoded: Any, summary: Any, reply: Any, seed: Any
    ) -> dict[str, Any]:
        """Returns `nll` with the copy mechanism, if there is one, and `matching` if there is a matcher."""
        features = self.output_dropout(features, seed)
        copies = (query, self.copier(features, query, encoded)) if self.copier else None
        terms = {"nll": self.softmax(features, reply, seed=seed, copies=copies)}
        if self.matcher:
            query, encoded = self._get_matcher_inputs(query, encoded, summary)
            query_mask, reply_mask = keras.ops.not_equal(query, PAD), keras.ops.not_equal(reply, PAD)
            embedded_query = self.query_dropout(self.embedding(query), seed)
            embedded_reply = self.matching_dropout(self.embedding(reply), seed)
            terms["matching"] = self.matcher(embedded_query, encoded, query_mask, embedded_reply, reply_mask)
        return terms

    def _get_matcher_inputs(self, query: Any, encoded: Any, summary: Any) -> tuple[Any, Any]:
        """A mean over several turns would lose their order, so the recent tokens and the summary replace it."""
        return (
            (query[:, : self.context_encoder.recurrent_length], summary) if self.context_encoder else (query, encoded)
        )

    @staticmethod
    def at_every_step(vector: Any, reply: Any) -> Any:
        """Repeats `vector`, [B, D], for each token of `reply`: [B, T, D]."""
        return vector[:, None] * keras.ops.ones_like(reply, vector.dtype)[:, :, None]

    # Training.

    @property
    def metrics(self) -> list[keras.Metric]:
        """`loss` and `kl` are in nats per reply, and `nll` in nats per token."""
        return list(self.trackers)

    def compile(self, optimizer: Any = None, jit_compile: bool | str = False, **kwargs: Any) -> None:
        """Needs no arguments. `jit_compile=True` is much faster if the batches have few distinct shapes."""
        super().compile(create_optimizer(self, optimizer), jit_compile=False, **kwargs)
        self.optimizer.build(self.trainable_weights)
        self._update_weights = GradientUpdate(self, jit_compile is True)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(keras.saving.deserialize_keras_object(config["optimizer"]))

    def train_step(self, data: tuple[tf.Tensor, tf.Tensor]) -> dict[str, tf.Tensor]:
        return self._update_metrics(self._update_weights(*data))

    def test_step(self, data: tuple[tf.Tensor, tf.Tensor]) -> dict[str, tf.Tensor]:
        return self._update_metrics(self.sum_loss_terms(*data))

    def sum_loss_terms(
        self, query: tf.Tensor, reply: tf.Tensor, seed: tf.Tensor | None = None, step: tf.Tensor | None = None
    ) -> LossSums:
        """Returns the sums of `losses.sum_batch_losses`. A `step` turns on dropout and the sampled softmax."""
        terms = self({"query": query, "reply": reply, "seed": seed}, training=step is not None)
        return sum_batch_losses(terms, reply, self.settings, step)

    def _update_metrics(self, sums: LossSums) -> dict[str, tf.Tensor]:
        is_finite = tf.math.is_finite(sums["loss"])
        for tracker in self.trackers:
            count = tf.where(is_finite, sums["token_count" if tracker.name == "nll" else "example_count"], 0.0)
            tracker.update_state(tf.math.divide_no_nan(tf.where(is_finite, sums[tracker.name], 0.0), count), count)
        return {tracker.name: tracker.result() for tracker in self.trackers}

    # Search.

    @property
    def takes_shortlist(self) -> bool:
        """False for a custom model, whose `step` may rely on a logit for every token."""
        return self.settings.model in MODEL_NAMES

    def start(self, request: Request) -> tuple[Starts, layers.Memory]:
        """Returns G starts for each query, and the memory that `step` attends to."""
        return self.plain_starts(request, *self.encode(request.query))

    def plain_starts(
        self, request: Request, encoded: tf.Tensor, present: tf.Tensor, summary: tf.Tensor, **state: tf.Tensor
    ) -> tuple[Starts, layers.Memory]:
        """Returns starts that differ only in the extra `state`, [B, G, ...], such as a `guide`."""
        shape = [tf.shape(summary)[0], request.count]
        state["hidden"] = tf.tile(self.decoder.bridge(summary)[:, None], [1, request.count, 1])
        memory = self.decoder.attention.create_memory(encoded, present)
        if self.copier:
            memory = memory._replace(copy_memory=self.copier.create_memory(request.query, encoded))
        if self.matcher:
            query, encoded = self._get_matcher_inputs(request.query, encoded, summary)
            memory = memory._replace(query_vector=self.matcher.embed_text(self.embedding(query), query != PAD, encoded))
        return Starts(state, tf.fill(shape, PAD), tf.zeros(shape), tf.fill(shape[:1], True)), memory

    def step(self, previous: tf.Tensor, state: State, memory: layers.Memory) -> tuple[tf.Tensor, State]:
        """Maps the last token of R hypotheses, int32[R], to the next token's logits, [R, V], and the new state."""
        inputs = self.get_cell_inputs(self.embedding(previous), state)
        features, hidden = self.decoder.step(inputs, state["hidden"], memory, state.get("guide"))
        logits = (memory.shortlist or self.softmax).compute_logits(features)
        if self.copier and memory.copy_memory:
            logits = self.copier.adjust_logits(logits, features, memory.copy_memory)
        return logits, state | {"hidden": hidden}

    def rescore(self, request: Request, replies: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        """Returns final scores for `replies`, int32[B, R, T], from their log-likelihoods per token, [B, R]."""
        return scores

    def relevance(self, request: Request, replies: tf.Tensor, memory: layers.Memory) -> tf.Tensor:
        """Returns the cosine of each of `replies`, int32[B, R, T], with its query, [B, R], or 1 without a matcher."""
        if not self.matcher:
            return tf.ones(tf.shape(replies)[:2])
        reply_vectors = self.matcher.embed_text(self.embedding(replies), replies != PAD)
        return tf.reduce_sum(reply_vectors * tf.expand_dims(memory.query_vector, 1), axis=-1)


def shift_right(tokens: Any) -> Any:
    """Returns the token before each of `tokens`, [B, T], with START before the first."""
    return keras.ops.pad(tokens, [[0, 0], [1, 0]], constant_values=START)[:, :-1]
