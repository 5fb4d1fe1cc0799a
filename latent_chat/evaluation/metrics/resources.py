"""The learned parts of the metrics: word frequencies, word vectors and RUBER's scorer.

They come from training pairs alone, and from none of the compared models. The cache entry holds only arrays indexed by
frequency rank. The words are counted again on each use, so no text of the corpus is written to disk.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from latent_chat.embeddings.vector_files import read_vectors
from latent_chat.embeddings.word_vectors import corpus_vectors
from latent_chat.errors import InputError
from latent_chat.evaluation.cases import Pair
from latent_chat.evaluation.metrics.metric import Metric, build_ratio_metric
from latent_chat.evaluation.metrics.relatedness import RelatednessScorer
from latent_chat.evaluation.tokenization import Tokens, WordTokenizer
from latent_chat.files.cache import compute_cache_key, load_or_build
from latent_chat.storage import checkpoints
from latent_chat.text.sequences import Pairs, Sequences
from latent_chat.text.tokens import FIRST_WORD, UNKNOWN

logger = logging.getLogger(__name__)

MAX_VOCABULARY_SIZE = 20_000
VECTOR_SIZE = 128


@dataclass(frozen=True)
class MetricResources:
    surprisals: dict[str, float]  # -log2 of the training frequency of each word.
    unseen_surprisal: float  # The surprisal of a word that occurs once.
    word_ids: dict[str, int]  # Of the `MAX_VOCABULARY_SIZE` most frequent words.
    vectors: np.ndarray  # Unit length, by word id.
    scorer: RelatednessScorer

    def get_word_vectors(self, words: Iterable[str]) -> dict[str, np.ndarray]:
        """Returns the vectors of the in-vocabulary `words`, scaled by surprisal to down-weight function words."""
        return {
            word: self.vectors[self.word_ids[word]] * self.surprisals[word] for word in words if word in self.word_ids
        }

    def compute_entropy(self, replies: Sequence[Tokens]) -> Metric:
        """Returns the mean surprisal of the tokens of `replies`, in bits."""
        totals = [sum(self.surprisals.get(token, self.unseen_surprisal) for token in reply) for reply in replies]
        return build_ratio_metric(totals, list(map(len, replies)))

    def score_relatedness(self, queries: Sequence[Tokens], replies: Sequence[Tokens]) -> np.ndarray:
        """Returns RUBER's unreferenced score of each pair."""
        return self.scorer.score_pairs(_encode_pairs(queries, replies, self.word_ids))


def load_metric_resources(pairs: Sequence[Pair], tokenizer: WordTokenizer) -> MetricResources:
    """Trains the resources on `pairs`, or loads them from the cache."""
    queries, replies = map(tokenizer, zip(*pairs, strict=True))
    word_counts = Counter(chain.from_iterable(queries + replies))
    if not word_counts:
        raise InputError("the training pairs contain no word; give another corpus with --train")
    word_ids = {word: rank for rank, (word, _) in enumerate(word_counts.most_common(MAX_VOCABULARY_SIZE), FIRST_WORD)}

    def build_entry(directory: Path) -> None:
        logger.info(f"Training word vectors and RUBER's scorer on {len(pairs):,} pairs. The result is cached.")
        encoded_pairs = _encode_pairs(queries, replies, word_ids)
        vectors = corpus_vectors(encoded_pairs, FIRST_WORD + len(word_ids), VECTOR_SIZE)
        scorer = RelatednessScorer(vectors)
        scorer.fit_pairs(encoded_pairs)
        np.save(directory / "vectors.npy", vectors)
        checkpoints.save_arrays(directory / "scorer.npz", _get_numbered_weights(scorer), {})

    def load_entry(directory: Path) -> tuple[np.ndarray, RelatednessScorer]:
        with (directory / "vectors.npy").open("rb") as file:
            vectors = np.lib.format.read_array(file)
        scorer = RelatednessScorer(vectors)
        checkpoints.restore_variables(directory / "scorer.npz", _get_numbered_weights(scorer))
        return vectors, scorer

    cache_key = compute_cache_key("metric resources", tokenizer.language, pairs)
    vectors, scorer = load_or_build(None, cache_key, build_entry, load_entry)
    token_count = word_counts.total()
    surprisals = {word: math.log2(token_count / count) for word, count in word_counts.items()}
    return MetricResources(surprisals, math.log2(token_count), word_ids, vectors, scorer)


def read_word_vectors(path: Path, words: Sequence[str]) -> dict[str, np.ndarray]:
    """Returns the vectors that a GloVe or word2vec file has for `words`."""
    matrix, _ = read_vectors(path, words)
    vectors = {word: vector for word, vector in zip(words, matrix, strict=True) if vector.any()}
    if not vectors:
        raise InputError(f"{path}: has a vector for none of the words to score; is it in the same language?")
    logger.info(f"{path}: vectors for {len(vectors):,} of {len(words):,} words. The others are skipped.")
    return vectors


def _encode_pairs(queries: Sequence[Tokens], replies: Sequence[Tokens], word_ids: dict[str, int]) -> Pairs:
    def encode_texts(texts: Sequence[Tokens]) -> Sequences:
        ids = [word_ids.get(token, UNKNOWN) for text in texts for token in text]
        return Sequences(np.array(ids, np.int32), np.array(list(map(len, texts)), np.int32))

    return Pairs(encode_texts(queries), encode_texts(replies))


def _get_numbered_weights(scorer: RelatednessScorer) -> checkpoints.Variables:
    return {str(index): weight for index, weight in enumerate(scorer.weights)}
