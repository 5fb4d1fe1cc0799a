"""The perplexity bound and the KL of a run's model on the references, computed as in validation."""

import logging
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from latent_chat.evaluation.cases import Case
from latent_chat.evaluation.metrics.metric import Metric, build_ratio_metric
from latent_chat.models.losses import compute_perplexity_bound
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.suggestion.replier import format_turns
from latent_chat.text.sequences import Sequences
from latent_chat.text.tokens import PAD, REDACTED, UNKNOWN
from latent_chat.training.batching import Batches
from latent_chat.training.validation import Validator

logger = logging.getLogger(__name__)


def compute_likelihood_metrics(run: RunDirectory, cases: Sequence[Case]) -> dict[str, Metric]:
    """Returns `perplexity` and `kl` in the model's own tokens, over the references that fit its `max_reply_length`."""
    trained_run = TrainedRun(run)
    tokenizer, settings = trained_run.suggester.tokenizer, trained_run.settings
    _, max_reply_length = settings.lengths

    context_ids = tokenizer.encode_conversation(tf.constant([format_turns(case.messages) for case in cases]))[0].numpy()
    contexts = Sequences(context_ids[context_ids != PAD], (context_ids != PAD).sum(axis=1))
    reply_ids = tokenizer.encode(tf.constant([text for case in cases for text in case.references]), max_reply_length)
    ids = reply_ids.values.numpy()
    replies = Sequences(np.where(ids == REDACTED, UNKNOWN, ids), reply_ids.row_lengths().numpy())

    fits = replies.lengths < max_reply_length
    if skipped_count := int((~fits).sum()):
        logger.info(f"{run.path}: perplexity and KL skip {skipped_count:,} references over its max_reply_length.")
    if not fits.any():
        return {}
    case_indices = np.repeat(np.arange(len(cases)), [len(case.references) for case in cases])[fits]
    batches = Batches(contexts.select(case_indices), replies.select(fits), settings.batch_size, max_reply_length)
    row_losses = Validator(trained_run.model, batches).compute_row_losses()
    statistics = np.stack([np.bincount(case_indices, values, len(cases)) for values in row_losses], axis=1)
    return {
        "perplexity": Metric(statistics, _compute_perplexities),
        "kl": build_ratio_metric(statistics[:, 1], np.bincount(case_indices, minlength=len(cases))),
    }


def _compute_perplexities(sums: np.ndarray) -> np.ndarray:
    """Maps rows of (NLL, KL, token count) to the bound, which is NaN without tokens."""
    nll, kl, token_counts = sums.T
    return compute_perplexity_bound(nll, kl, np.where(token_counts > 0, token_counts, np.nan))
