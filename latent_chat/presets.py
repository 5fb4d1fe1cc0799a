"""Each preset's overrides of the defaults in `config`: first for all models, and then for each."""

from typing import Any

_NO_LATENT = {"attention": "additive", "candidates": 1, "beam_size": 12, "temperature": 0.0}

_CONVERSATIONAL = {
    "context_turns": 6,
    "copy_words": True,
    "matching_weight": 3.0,
    "beam_size": 1,
    "variety": 0.95,
    "consensus": True,
    "repeat_penalty": 6.0,
    "no_repeat_ngram": 4,
}

_SMALL: dict[str, dict[str, Any]] = {
    "dcvae": _CONVERSATIONAL | {"candidates": 24, "keyword_rarity": 0.25},
    "seq2seq": _NO_LATENT,
    "mmi": _NO_LATENT | {"beam_size": 16, "auxiliary_weight": 1.0},
    "vad": _CONVERSATIONAL | {"auxiliary_weight": 1.0, "temperature": 0.8, "candidates": 20},
    "cvae": {"auxiliary_weight": 1.0, "latent_size": 32, "temperature": 1.0},
    "hgfu": {"keyword_required": False},
    "manm": {"candidates": 5, "beam_size": 3, "temperature": 0.0},
}

# Common to both papers: none of this project's additions to training, and none of its constraints on replies.
_BOTH_PAPERS = {
    "tie_embeddings": False,
    "dropout": 0.0,
    "softmax_samples": 0,
    "auxiliary_weight": 1.0,
    "learning_rate": 1e-4,
    "learning_rate_decay": False,
    "adam_beta_2": 0.999,
    "warmup_steps": 0,
    "max_reply_repeats": 0,
    "latent_sees_words": False,
    "sbow_window": 0,
    "posterior": "learned",
    "pretrain_steps": 10_000,  # The paper gives no length.
    "latent_size": 400,
    "candidates": 1,
    "temperature": 1.0,
    "shortlist": 0,
    "no_repeat_ngram": 0,
    "word_bonus": 0.0,
    "keyword_rarity": 0.0,
    "variety": 0.0,
    "keyword_required": False,
    "block_offensive": False,
}
_VAD_PAPER = _BOTH_PAPERS | {
    "vocabulary_size": 15_000,
    "min_length": 6,
    "max_query_length": 40,
    "max_reply_length": 41,
    "embedding_size": 300,
    **dict.fromkeys(("encoder_size", "hidden_size", "attention_size", "future_size"), 512),
    "attention": "additive",
    "context_feed": True,
    "layer_norm": True,
    "initialisation": "xavier",
    "clip_norm": 1.0,
    "kl_anneal_steps": 100_000,
    "beam_size": 1,
}
_DCVAE_PAPER = _BOTH_PAPERS | {
    "vocabulary_size": 50_000,
    "embedding_size": 620,
    **dict.fromkeys(("encoder_size", "hidden_size", "attention_size", "future_size"), 1024),
    "initialisation": "uniform",
    "batch_size": 128,
    "clip_norm": 1e9,  # none
    "kl_anneal_steps": 0,
    "beam_size": 10,
}
_BAHDANAU = {"attention": "additive", "context_feed": True}
_MODELS_IN_BOTH_PAPERS: dict[str, dict[str, Any]] = {"dcvae": {"latent_feed": False}, "hgfu": {"temperature": 0.0}}
_MODELS_IN_DCVAE_PAPER: dict[str, dict[str, Any]] = {
    "seq2seq": _BAHDANAU,
    "mmi": _BAHDANAU,
    "vad": _BAHDANAU | {"kl_anneal_steps": 100_000},
    "cvae": {"keyword_features": True, "kl_anneal_steps": 10_000},
}


def get_preset_settings(preset: str, model: str) -> dict[str, Any]:
    if preset == "vad-paper":
        return _VAD_PAPER | _MODELS_IN_BOTH_PAPERS.get(model, {})
    if preset == "dcvae-paper":
        return _DCVAE_PAPER | _MODELS_IN_BOTH_PAPERS.get(model, {}) | _MODELS_IN_DCVAE_PAPER.get(model, {})
    return _SMALL.get(model, {})
