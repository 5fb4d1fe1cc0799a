"""Distinct-n (Li et al., 2016): the number of distinct n-grams over the number of n-grams."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import chain

import numpy as np

from latent_chat.evaluation.metrics.metric import Metric, build_mean_metric, divide_sums

type _TokenizedTexts = Sequence[Sequence[str]]


def extract_ngrams(tokens: Sequence[str], order: int) -> list[tuple[str, ...]]:
    return [tuple(tokens[start : start + order]) for start in range(len(tokens) - order + 1)]


def compute_distinct_n(replies: _TokenizedTexts, order: int) -> Metric:
    """Returns distinct-n over one reply for each query. No n-gram spans two replies."""
    return compute_distinct_fraction([extract_ngrams(reply, order) for reply in replies])


def compute_list_distinct_n(reply_lists: Sequence[_TokenizedTexts], order: int) -> Metric:
    """Returns the mean of distinct-n within each query's list, ignoring lists that have no n-gram."""
    ngram_lists = ([ngram for reply in replies for ngram in extract_ngrams(reply, order)] for replies in reply_lists)
    return build_mean_metric([len(set(ngrams)) / len(ngrams) if ngrams else np.nan for ngrams in ngram_lists])


def compute_distinct_fraction(items_by_query: Sequence[Sequence[Hashable]]) -> Metric:
    """Returns the number of distinct items over the number of items, pooled over all queries.

    A bootstrap resample repeats queries, which would bias the fraction downwards. Each query's statistic is therefore
    its jackknife pseudo-value, shifted so that the mean of the pseudo-values equals the fraction.
    """
    query_count = len(items_by_query)
    query_frequencies = Counter(chain.from_iterable(map(set, items_by_query)))
    item_counts = np.array(list(map(len, items_by_query)))
    unique_counts = np.array([sum(query_frequencies[item] == 1 for item in set(items)) for items in items_by_query])
    fraction = len(query_frequencies) / max(item_counts.sum(), 1)
    leave_one_out = (len(query_frequencies) - unique_counts) / np.maximum(item_counts.sum() - item_counts, 1)
    pseudo_values = fraction + (query_count - 1) * (leave_one_out.mean() - leave_one_out)
    statistics = np.stack([pseudo_values, np.full(query_count, bool(query_frequencies))], axis=1)
    return Metric(statistics, lambda sums: divide_sums(sums).clip(0, 1))
