"""Corpus, sentence and list BLEU on a scale of 0 to 1. sacreBLEU counts the n-grams."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sacrebleu.metrics import BLEU

from latent_chat.evaluation.metrics.metric import Metric, build_mean_metric

MAX_ORDER = 4
ORDERS = range(1, MAX_ORDER + 1)

type _TokenizedTexts = Sequence[Sequence[str]]

_BLEU_4 = BLEU(tokenize="none", effective_order=True, max_ngram_order=MAX_ORDER)
_BLEU_2 = BLEU(tokenize="none", effective_order=True, max_ngram_order=2)


def compute_bleu_metrics(replies: _TokenizedTexts, reference_lists: Sequence[_TokenizedTexts]) -> dict[str, Metric]:
    """Returns `bleu_N` (corpus-level, unsmoothed) and `sentence_bleu_N` (the mean of smoothed per-reply scores)."""
    counts = np.array([_count_matches(*pair) for pair in zip(replies, reference_lists, strict=True)], float)
    metrics = {}
    for order in ORDERS:
        metrics[f"bleu_{order}"] = Metric(counts, partial(_compute_bleu, order=order, smooth=False))
        metrics[f"sentence_bleu_{order}"] = build_mean_metric(_compute_bleu(counts, order, smooth=True))
    return metrics


def compute_list_bleu_metrics(
    reply_lists: Sequence[_TokenizedTexts], reference_lists: Sequence[_TokenizedTexts]
) -> dict[str, Metric]:
    """Returns the precision and recall of Zhao et al. (2017) under smoothed sentence BLEU-2.

    Precision pairs each reply with its best reference, and recall pairs each reference with its best reply.
    """
    precisions, recalls = [], []
    for replies, references in zip(reply_lists, reference_lists, strict=True):
        scores = np.array([[_compute_bleu_2(reply, each) for each in references] for reply in replies or [()]])
        precisions.append(scores.max(axis=1).mean())
        recalls.append(scores.max(axis=0).mean())
    return {"precision_bleu_2": build_mean_metric(precisions), "recall_bleu_2": build_mean_metric(recalls)}


def _compute_bleu_2(reply: Sequence[str], reference: Sequence[str]) -> float:
    if set(reply).isdisjoint(reference):
        return 0.0
    return _BLEU_2.sentence_score(" ".join(reply), [" ".join(reference)]).score / 100


def _count_matches(reply: Sequence[str], references: _TokenizedTexts) -> list[int]:
    """Returns the matches by order, the n-gram totals by order, both lengths, and 1 if there is a reference."""
    if not references:
        return [0] * (2 * MAX_ORDER + 3)
    score = _BLEU_4.sentence_score(" ".join(reply), [" ".join(reference) for reference in references])
    return [*score.counts, *score.totals, score.sys_len, score.ref_len, 1]


def _compute_bleu(counts: np.ndarray, order: int, smooth: bool) -> np.ndarray:
    """Returns BLEU for each row of `counts`, which is a result of `_count_matches` or a sum of such results."""
    scores = []
    for *ngram_counts, reply_length, reference_length, has_reference in counts.astype(int).tolist():
        bleu = BLEU.compute_bleu(
            ngram_counts[:order],
            ngram_counts[MAX_ORDER : MAX_ORDER + order],
            reply_length,
            reference_length,
            smooth_method="exp" if smooth else "none",
            effective_order=smooth,
            max_ngram_order=order,
        )
        scores.append(bleu.score / 100 if has_reference else np.nan)
    return np.array(scores)
