"""The SHA-256 digests that stored runs and exports record. Changing how one is computed changes the stored format."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pydantic_core

from latent_chat.config import Settings
from latent_chat.migrations import LATER_SETTINGS
from latent_chat.text.vocabulary import Vocabulary

# The order in which an export's digest serializes the settings of format 2. Newer settings follow, sorted by name.
_SETTING_ORDER = """
    vocabulary_size max_query_length max_reply_length min_length language private max_reply_repeats model preset
    embedding_size encoder_size hidden_size attention attention_size context_feed latent_feed layer_norm
    tie_embeddings initialisation dropout softmax_samples kl_anneal_steps auxiliary_weight copy_words
    matching_weight latent_size future_size latent_sees_words sbow_window posterior pretrain_steps latent_words
    latents_are_words clusters idf_power keyword_features mechanisms seed batch_size learning_rate
    learning_rate_decay adam_beta_2 warmup_steps clip_norm precision validate_every patience candidates beam_size
    shortlist temperature no_repeat_ngram word_bonus variety consensus repeat_penalty keyword_rarity
    keyword_required block_offensive blocked
"""


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def compute_vocabulary_digest(vocabulary: Vocabulary) -> str:
    """Identifies the mapping from tokens to ids, which is all that a model's weights depend on."""
    return hashlib.sha256(json.dumps(vocabulary.tokens).encode()).hexdigest()


def compute_export_digest(
    settings: Settings, reply_count: int, vocabulary: Vocabulary, weights: Iterable[np.ndarray]
) -> str:
    """Identifies what an export computes. A setting at its value in `LATER_SETTINGS` does not affect the digest."""
    values = settings.model_dump(mode="json") | {"vocabulary_size": len(vocabulary)}
    names = dict.fromkeys([*_SETTING_ORDER.split(), *sorted(values)])
    enabled = {name: values[name] for name in names if (name, values[name]) not in LATER_SETTINGS.items()}
    digest = hashlib.sha256(pydantic_core.to_json(enabled) + f"{reply_count}{vocabulary.tokens}".encode())
    for weight in weights:
        digest.update(weight.tobytes())
    return digest.hexdigest()
