"""Suggesters with random weights, for tests of properties that must hold whatever a model has learned."""

import numpy as np

from latent_chat.config import Settings
from latent_chat.models import create_model
from latent_chat.suggestion.suggester import Suggester
from latent_chat.text.vocabulary import Vocabulary

SETTINGS = {
    **dict.fromkeys(["embedding_size", "encoder_size", "hidden_size", "attention_size"], 8),
    **dict.fromkeys(["latent_size", "future_size", "clusters"], 3),
    "min_length": 1,
    "max_query_length": 12,
    "max_context_length": 32,
    "max_reply_length": 7,
}


def create_vocabulary(text, language="en", pair_fraction=0.3):
    """Returns the vocabulary of `text`, in which a random `pair_fraction` of the word pairs are shared."""
    vocabulary = Vocabulary.from_texts([text], language)
    is_word_pair = vocabulary.is_word[:, None] & vocabulary.is_word
    is_sampled = np.random.default_rng(0).random(is_word_pair.shape) < pair_fraction
    vocabulary.shared_pairs = np.flatnonzero(is_word_pair & is_sampled)
    return vocabulary


def create_suggester(vocabulary, extra_sources=(), **overrides):
    settings = Settings.parse(SETTINGS | {"language": vocabulary.language} | overrides)
    model, rng = create_model(len(vocabulary), settings), np.random.default_rng(0)
    for weight in model.trainable_weights:  # The variance is large enough that no two replies tie.
        weight.assign(rng.normal(0, 0.5, weight.shape))
    return Suggester(model, vocabulary, settings, extra_sources)
