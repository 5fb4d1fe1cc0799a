"""Scores English suggestions by meaning, under a sentence encoder that the product does not use."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from sentence_transformers import SentenceTransformer

from latent_chat.evaluation.metrics.lexical import extract_words

ENCODER_NAME = "sentence-transformers/all-mpnet-base-v2"
MIN_HIT_SIMILARITY = 0.6

type TextLists = Sequence[Sequence[str]]


def compute_semantic_metrics(
    reply_lists_by_system: Sequence[TextLists], reference_lists: TextLists
) -> list[dict[str, float]]:
    """Returns two metrics for each system. A query without a reply scores 0.

    `coverage` is the cosine of a reference with its nearest reply, averaged over references and then over queries.
    `hit_rate` is the fraction of queries in which some reply reaches `MIN_HIT_SIMILARITY` with some reference.
    """
    texts = sorted(set(chain(*reference_lists, *chain(*reply_lists_by_system))))
    normalized_texts = [" ".join(extract_words(text)) for text in texts]
    vectors = SentenceTransformer(ENCODER_NAME).encode(normalized_texts, normalize_embeddings=True)
    vectors_by_text = dict(zip(texts, vectors, strict=True))

    def compute_best_cosine(reference: str, replies: Sequence[str]) -> float:
        return max((float(vectors_by_text[reference] @ vectors_by_text[reply]) for reply in replies), default=0.0)

    results = []
    for reply_lists in reply_lists_by_system:
        cosines_by_query = [
            [compute_best_cosine(reference, replies) for reference in references]
            for replies, references in zip(reply_lists, reference_lists, strict=True)
        ]
        results.append(
            {
                "coverage": float(np.mean([np.mean(cosines) for cosines in cosines_by_query])),
                "hit_rate": float(np.mean([max(cosines) >= MIN_HIT_SIMILARITY for cosines in cosines_by_query])),
            }
        )
    return results
