"""RUBER's unreferenced score (Tao et al., 2018): the relatedness of a reply to its query, learned without labels."""

import keras
import numpy as np
import tensorflow as tf
from tqdm import trange

from latent_chat import layers
from latent_chat.layers.matching import compute_in_batch_loss
from latent_chat.text.sequences import Pairs, Sequences
from latent_chat.text.tokens import PAD
from latent_chat.training.memory import retain_freed_memory

MAX_LENGTH = 24  # Tokens read from the end of a query and from the start of a reply.
ENCODER_SIZE, HIDDEN_SIZE = 64, 32
DROPOUT_RATE = 0.2
MARGIN = 0.5
LOGIT_SCALE = 8.0  # Converts q'Mr to logits.
BATCH_SIZE, EPOCH_COUNT, MAX_STEPS = 128, 3, 2000
LEARNING_RATE = 5e-3
_MIN_STEPS_FOR_XLA = 200  # Compilation takes longer than a shorter run.
_SCORING_BATCH_SIZE = 512


class RelatednessScorer(keras.Model):
    """sigmoid(MLP[q; r; q'Mr]), where q and r come from two bidirectional GRUs initialized with `vectors`, `[V, E]`.

    Unlike in the paper, q and r are the normalized means of the GRU states, and the negatives are in-batch.
    """

    def __init__(self, vectors: np.ndarray) -> None:
        super().__init__(name="relatedness")
        keras.utils.set_random_seed(0)
        self.embedding = keras.layers.Embedding(*vectors.shape, weights=3 * vectors, name="embedding")
        # A shared layer would apply the same mask to both sides of a true pair, and so leak the label.
        self.dropouts = [layers.SeededDropout(DROPOUT_RATE, name=f"{side}_dropout") for side in ("query", "reply")]
        self.encoders = [layers.Encoder(ENCODER_SIZE, name=f"{side}_encoder") for side in ("query", "reply")]
        self.bilinear = layers.Linear(2 * ENCODER_SIZE, use_bias=False, kernel_initializer="identity", name="bilinear")
        self.query_projection = layers.Linear(HIDDEN_SIZE, name="query_projection")
        self.reply_projection = layers.Linear(HIDDEN_SIZE, name="reply_projection")
        self.match_weights = self.add_weight((HIDDEN_SIZE,), keras.initializers.Constant(1.0), name="match_weights")
        self.head = layers.Linear(1, kernel_initializer=keras.initializers.Constant(1 / HIDDEN_SIZE), name="head")
        self(*np.ones((2, 1, 1), np.int32))
        # With equal initial weights, the encoders reward shared words, including words too rare to be learned.
        self.encoders[1].set_weights(self.encoders[0].get_weights())

    def call(
        self, queries: tf.Tensor, replies: tf.Tensor, seed: tf.Tensor | None = None, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the score and q'Mr of every query with every reply, `[B, B]` each."""
        query, reply = (self._encode_side(side, ids, seed, training) for side, ids in enumerate([queries, replies]))
        match = tf.matmul(self.bilinear(query), reply, transpose_b=True)
        hidden = self.query_projection(query)[:, None] + self.reply_projection(reply)[None]  # [B, B, H]
        return tf.sigmoid(self.head(tf.tanh(hidden + match[..., None] * self.match_weights))[..., 0]), match

    def fit_pairs(self, pairs: Pairs) -> None:
        """Trains deterministically for `EPOCH_COUNT` epochs or `MAX_STEPS` steps, whichever is fewer."""
        queries, replies = _pad_pairs(pairs)
        batch_size = min(BATCH_SIZE, len(pairs))
        step_count = min(EPOCH_COUNT * len(pairs) // batch_size, MAX_STEPS)
        schedule = keras.optimizers.schedules.CosineDecay(LEARNING_RATE, step_count)
        optimizer = keras.optimizers.Adam(schedule, beta_2=0.99)
        optimizer.build(self.trainable_weights)

        @tf.function(jit_compile=step_count >= _MIN_STEPS_FOR_XLA, autograph=False)
        def run_step(queries: tf.Tensor, replies: tf.Tensor, seed: tf.Tensor) -> None:
            with tf.GradientTape() as tape:
                loss = _compute_loss(*self(queries, replies, seed, training=True))
            gradients = tape.gradient(loss, self.trainable_weights)
            optimizer.apply(list(map(tf.convert_to_tensor, gradients)), self.trainable_weights)

        rng = np.random.default_rng(0)
        row_order = np.concatenate([rng.permutation(len(pairs)) for _ in range(EPOCH_COUNT)])
        with retain_freed_memory():
            for step in trange(step_count, desc="RUBER", unit="step", leave=False, disable=None):
                rows = row_order[step * batch_size : (step + 1) * batch_size]
                run_step(queries[rows], replies[rows], tf.constant([0, step]))

    def score_pairs(self, pairs: Pairs) -> np.ndarray:
        """Returns a score from 0 to 1 for each pair, `[N]`."""
        batch_count = len(pairs) // _SCORING_BATCH_SIZE + 1
        batches = zip(*(np.array_split(side, batch_count) for side in _pad_pairs(pairs)), strict=True)
        return np.concatenate([np.diagonal(self(*batch)[0]) for batch in batches]).astype(float)

    def _encode_side(self, side: int, ids: tf.Tensor, seed: tf.Tensor | None, training: bool) -> tf.Tensor:
        padding_mask = ids != PAD
        states, _ = self.encoders[side](self.dropouts[side](self.embedding(ids), seed, training=training), padding_mask)
        return tf.math.l2_normalize(tf.reduce_sum(tf.where(padding_mask[..., None], states, 0.0), axis=1), axis=-1)


def _compute_loss(scores: tf.Tensor, match: tf.Tensor) -> tf.Tensor:
    """Adds the paper's margin loss on `scores` and an in-batch softmax loss on `match`. True pairs are on the diagonal.

    The paper lacks the second term. For the same number of steps, it improves the ranking of held-out replies.
    """
    hinges = tf.nn.relu(MARGIN - tf.linalg.diag_part(scores)[:, None] + scores)
    margin_loss = tf.reduce_mean(hinges * (1 - tf.eye(tf.shape(scores)[0])))
    logits = LOGIT_SCALE * match
    return margin_loss + tf.reduce_mean(compute_in_batch_loss(logits) + compute_in_batch_loss(tf.transpose(logits))) / 2


def _pad_pairs(pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    def pad_sequences(sequences: Sequences) -> np.ndarray:
        ids = np.full((len(sequences), MAX_LENGTH), PAD, np.int32)
        ids[np.arange(MAX_LENGTH) < sequences.lengths[:, None]] = sequences.ids
        return ids

    return pad_sequences(pairs.queries.truncate(0, MAX_LENGTH)), pad_sequences(pairs.replies.truncate(MAX_LENGTH))
