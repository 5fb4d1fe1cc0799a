"""Sets a model's weights before its first step, from corpus statistics and optionally from a base run."""

import logging
from pathlib import Path

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from latent_chat.embeddings.token_counts import compute_document_frequencies
from latent_chat.embeddings.word_vectors import compute_initial_vectors
from latent_chat.errors import InputError
from latent_chat.layers import VocabularyMapping
from latent_chat.models import ReplyModel
from latent_chat.models.contract import WordStatistics
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.text.sequences import Examples
from latent_chat.text.tokens import END, FIRST_WORD
from latent_chat.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)


def compute_word_statistics(
    examples: Examples, vocabulary: Vocabulary, embedding_size: int, vectors_file: Path | None
) -> WordStatistics:
    # Few words occur twice in a reply, so document frequencies also serve as counts.
    frequencies = compute_document_frequencies(examples.replies, len(vocabulary))
    idf = np.where(vocabulary.is_word, np.log((len(examples) + 2) / (frequencies + 1)), 0.0)
    frequencies[END] = len(examples)
    vectors = compute_initial_vectors(examples, vocabulary, embedding_size, vectors_file)
    return WordStatistics(vectors, frequencies, idf, examples)


def map_vocabulary(vocabulary: Vocabulary, base_vocabulary: Vocabulary, vectors: np.ndarray) -> VocabularyMapping:
    """Maps each token to itself in `base_vocabulary`, or else to the base word that is nearest in `vectors`, [V, E].

    A token's output bias is shifted to the mean of its frequencies in the two corpora.
    """
    base_ids = {token: index for index, token in enumerate(base_vocabulary.tokens)}
    source_ids = np.array([base_ids.get(token, -1) for token in vocabulary.tokens])
    is_new = source_ids < 0
    if is_new.any():
        common_ids = np.flatnonzero(~is_new & vocabulary.is_word)
        if not len(common_ids):
            raise InputError("the run of --init shares no word with the new vocabulary; train without --init")
        source_ids[is_new] = source_ids[common_ids[pairwise_distances_argmin(vectors[is_new], vectors[common_ids])]]
    base_frequencies = (base_vocabulary.counts[source_ids] + 1) / base_vocabulary.counts.sum()
    mean_frequencies = (base_frequencies + vocabulary.counts / vocabulary.counts.sum()) / 2
    bias_shift = np.where(np.arange(len(vocabulary)) < FIRST_WORD, 0.0, np.log(mean_frequencies / base_frequencies))
    return VocabularyMapping(source_ids, is_new, bias_shift)


def initialize_weights(
    model: ReplyModel,
    examples: Examples,
    vocabulary: Vocabulary,
    vectors_file: Path | None,
    base_run: RunDirectory | None,
) -> None:
    statistics = compute_word_statistics(examples, vocabulary, model.settings.embedding_size, vectors_file)
    model.adapt(statistics)
    if base_run is None:
        return
    arrays, _ = base_run.load_best_weights()
    base_vocabulary = base_run.vocabulary
    model.load_base_weights(arrays, map_vocabulary(vocabulary, base_vocabulary, statistics.vectors))
    if dropped_count := len(set(base_vocabulary.tokens) - set(vocabulary.tokens)):
        logger.info(f"{dropped_count:,} tokens of {base_run.path} are not carried over: see docs/privacy.md.")
