"""The loss of a model on held-out examples."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from latent_chat.models import ReplyModel
from latent_chat.models.losses import compute_perplexity_bound
from latent_chat.training.batching import Batches


class RowLosses(NamedTuple):
    """One value per example, `[N]` each."""

    nll: np.ndarray
    kl: np.ndarray
    token_counts: np.ndarray  # reply tokens, with END


class Validator:
    """Evaluates the model's current weights with the full softmax, and with the same noise on every call."""

    def __init__(self, model: ReplyModel, batches: Batches) -> None:
        self._batches, self._token_counts = list(batches.iterate_once()), batches.reply_lengths
        ids = tf.TensorSpec([None, None], tf.int32)

        @tf.function(input_signature=[ids, ids, tf.TensorSpec([2], tf.int32)], autograph=False)
        def compute_terms(contexts: tf.Tensor, replies: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
            terms = model({"query": contexts, "reply": replies, "seed": seed}, training=False)
            return tf.stack([terms["nll"], terms.get("kl", tf.zeros_like(terms["nll"]))])  # [2, B]

        self._compute_terms = compute_terms

    def compute_row_losses(self) -> RowLosses:
        terms = np.zeros((2, len(self._token_counts)))
        for index, batch in enumerate(self._batches):
            seed = np.array([0, -1 - index], np.int32)  # Training uses only non-negative seeds.
            terms[:, batch.rows] = self._compute_terms(batch.contexts, batch.replies, seed).numpy()[
                :, : len(batch.rows)
            ]
        return RowLosses(terms[0], terms[1], self._token_counts)

    def compute_metrics(self) -> dict[str, float]:
        """Returns the `valid_` entries of a row of metrics.jsonl."""
        nll, kl, token_counts = self.compute_row_losses()
        return {
            "valid_perplexity": float(compute_perplexity_bound(nll.sum(), kl.sum(), token_counts.sum())),
            "valid_kl": float(kl.mean()),
            "valid_nll": float(nll.sum() / token_counts.sum()),
        }
