"""Baselines that need no model: the most frequent training replies, and TF-IDF retrieval."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from latent_chat.evaluation.cases import Case, Pair
from latent_chat.evaluation.metrics.lexical import extract_words

NEIGHBOR_COUNT = 200  # Retrieved before duplicate replies are removed.

type Suggest = Callable[[Case], list[str]]


def build_frequent_baseline(pairs: Sequence[Pair], reply_count: int) -> Suggest:
    replies = [reply for reply, _ in Counter(reply for _, reply in pairs).most_common(reply_count)]
    return lambda _: replies


def build_tfidf_baseline(pairs: Sequence[Pair], reply_count: int) -> Suggest:
    """Suggests the replies to the training messages nearest to the last message, over words and word pairs."""
    vectorizer = TfidfVectorizer(tokenizer=extract_words, token_pattern=None, ngram_range=(1, 2), sublinear_tf=True)
    inverted_index = vectorizer.fit_transform(query for query, _ in pairs).T.tocsr()

    def suggest_replies(case: Case) -> list[str]:
        distances = -(vectorizer.transform([case.query]) @ inverted_index).toarray().ravel()
        neighbors = np.argpartition(distances, min(NEIGHBOR_COUNT, len(pairs) - 1))[:NEIGHBOR_COUNT]
        replies = (pairs[row][1] for row in neighbors[np.argsort(distances[neighbors], kind="stable")])
        return list({extract_words(reply): reply for reply in replies}.values())[:reply_count]

    return suggest_replies


BASELINES = {"frequent": build_frequent_baseline, "tfidf": build_tfidf_baseline}
