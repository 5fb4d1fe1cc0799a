"""Combines a model's loss terms into the training objective and the perplexity bound.

    loss = nll + kl_weight * kl + auxiliary_weight * auxiliary + matching_weight * matching + any other term

For its first `pretrain_steps`, a model that has a `pretraining` term is trained on that term alone.
"""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from latent_chat.config import ModelSettings
from latent_chat.text.tokens import PAD

MAX_EXPONENT = 700  # The exponential of a larger number overflows float64.

type LossSums = dict[str, tf.Tensor]


def sum_batch_losses(
    terms: dict[str, tf.Tensor], reply: tf.Tensor, settings: ModelSettings, step: tf.Tensor | None
) -> LossSums:
    """Sums `terms`, [B] each, over the rows of `reply` that are not all padding.

    Returns each term, `kl` (0 if there is none), `loss`, `example_count` and `token_count`. `step` is the training
    step, or None for evaluation, which has the full KL weight and no pre-training.
    """
    token_counts = tf.math.count_nonzero(reply != PAD, axis=1, dtype=tf.float32)
    row_weights = tf.sign(token_counts)
    sums = {name: tf.reduce_sum(row_weights * tf.cast(term, tf.float32)) for name, term in ({"kl": 0} | terms).items()}
    weights = {
        "kl": 1.0 if step is None else compute_kl_weight(step, settings.kl_anneal_steps),
        "auxiliary": settings.auxiliary_weight,
        "matching": settings.matching_weight,
    }
    loss = sum(weights.get(name, 1.0) * value for name, value in sums.items() if name != "pretraining")
    if step is not None and "pretraining" in sums:
        loss = tf.where(step < settings.pretrain_steps, sums["pretraining"], loss)
    return sums | {
        "loss": loss,
        "example_count": tf.reduce_sum(row_weights),
        "token_count": tf.reduce_sum(token_counts),
    }


def compute_kl_weight(step: tf.Tensor, anneal_steps: int) -> tf.Tensor:
    """Returns a weight that rises linearly to 1 over `anneal_steps`."""
    return tf.minimum(tf.cast(step + 1, tf.float32) / max(anneal_steps, 1), 1.0)


def compute_perplexity_bound(nll: ArrayLike, kl: ArrayLike, token_count: ArrayLike) -> np.ndarray:
    """Returns exp((nll + kl) / token_count) of sums over examples: an upper bound if the model has a latent."""
    return np.exp(np.minimum(np.add(nll, kl, dtype=np.float64) / token_count, MAX_EXPONENT))
