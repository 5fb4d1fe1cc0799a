"""Whether a list of suggestions contains what a person wrote, by word overlap. No model or training data is needed.

These metrics compare wording. They ignore case, punctuation, links, @handles and an agent's trailing initials, and take
each Chinese character as a word, so their values do not depend on the project's tokenizer.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import Indel

from latent_chat.evaluation.metrics.diversity import compute_distinct_fraction, extract_ngrams
from latent_chat.evaluation.metrics.metric import Metric, build_mean_metric, build_ratio_metric

MIN_MATCH_SIMILARITY = 0.8
ROUGE_WEIGHTS = {1: 1 / 6, 2: 1 / 3, 3: 1 / 2}  # By n-gram order, from Towle and Zhou (2023).

type _TextLists = Sequence[Sequence[str]]

_LINK_OR_HANDLE = re.compile(r"https?://\S+|\B@\w+")
_TRAILING_INITIALS = re.compile(r"(?<=\s)[/^] ?[a-z]{1,3}\Z")
_HAN_CHARACTER = re.compile("[\u4e00-\u9fff]")
_WORD = re.compile(r"\w+(?:'\w+)*")


def compute_overlap_metrics(reply_lists: _TextLists, reference_lists: _TextLists) -> dict[str, Metric]:
    """Returns `match_rate`, `top1_match_rate` and `rouge`. A query without a reply scores 0."""
    match_flags, rouge_scores = [], []
    for replies, references in zip(reply_lists, reference_lists, strict=True):
        match_flags.append([any(is_match(reply, reference) for reference in references) for reply in replies])
        rouge_scores.append([_compute_best_rouge(reference, replies) for reference in references])
    return {
        "match_rate": build_mean_metric([any(flags) for flags in match_flags]),
        "top1_match_rate": build_mean_metric([any(flags[:1]) for flags in match_flags]),
        "rouge": _build_pooled_mean(rouge_scores),
    }


def compute_redundancy_metrics(reply_lists: _TextLists, queries: Sequence[str]) -> dict[str, Metric]:
    """Returns `self_rouge`, `echo_rate` and `distinct_rate`, each pooled over all replies."""
    self_rouge_scores = [
        [_compute_best_rouge(reply, [*replies[:index], *replies[index + 1 :]]) for index, reply in enumerate(replies)]
        for replies in reply_lists
    ]
    echo_flags = [
        [is_match(reply, query) for reply in replies] for replies, query in zip(reply_lists, queries, strict=True)
    ]
    return {
        "self_rouge": _build_pooled_mean(self_rouge_scores),
        "echo_rate": _build_pooled_mean(echo_flags),
        "distinct_rate": compute_distinct_fraction([list(map(extract_words, replies)) for replies in reply_lists]),
    }


@lru_cache(maxsize=4096)
def extract_words(text: str) -> tuple[str, ...]:
    """Returns the lower-cased words of `text` that the metrics compare."""
    text = _LINK_OR_HANDLE.sub(" ", text).lower().replace("’", "'").rstrip()
    return tuple(_WORD.findall(_HAN_CHARACTER.sub(r" \g<0> ", _TRAILING_INITIALS.sub("", text))))


def is_match(first: str, second: str) -> bool:
    """Tests whether the word edit similarity, 2 * longest common subsequence / total length, reaches the threshold."""
    return Indel.normalized_similarity(extract_words(first), extract_words(second)) >= MIN_MATCH_SIMILARITY


def compute_rouge(first: str, second: str) -> float:
    """Returns the weighted sum of the ROUGE-1, ROUGE-2 and ROUGE-3 F1 scores, from 0 to 100, without stemming."""
    weighted_sum = 0.0
    for order, weight in ROUGE_WEIGHTS.items():
        first_counts, second_counts = (Counter(extract_ngrams(extract_words(text), order)) for text in (first, second))
        if overlap := (first_counts & second_counts).total():
            weighted_sum += weight * overlap / ((first_counts.total() + second_counts.total()) / 2)
    return 100 * weighted_sum


def _compute_best_rouge(text: str, candidates: Sequence[str]) -> float:
    return max((compute_rouge(text, candidate) for candidate in candidates), default=0.0)


def _build_pooled_mean(scores_by_query: Sequence[Sequence[float]]) -> Metric:
    return build_ratio_metric(list(map(sum, scores_by_query)), list(map(len, scores_by_query)))
