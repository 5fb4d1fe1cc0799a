"""Upgrades the run manifests and model configurations that earlier releases wrote."""

from typing import Any

MANIFEST_FORMAT = 3

# Settings added after format 1, with the values that disable them. A stored run that lacks one gets this value.
LATER_SETTINGS: dict[str, Any] = {
    "copy_words": False,
    "matching_weight": 0.0,
    "consensus": False,
    "repeat_penalty": 0.0,
    "shortlist": 0,
    "context_turns": 1,
    "max_context_length": None,
    "min_conversation_count": 1,
}

# The defaults of the preset `small` in format 1 that have changed since. Format 1 does not record which settings were
# explicit, so every value not listed here counts as explicit. Add each default that changes.
_FORMAT_1_DEFAULTS = {"softmax_samples": 1024}
_FORMAT_1_MODEL_DEFAULTS: dict[str, dict[str, Any]] = {
    "dcvae": {"candidates": 8, "beam_size": 2, "variety": 0.8, "keyword_rarity": 0.5, "no_repeat_ngram": 2},
    "vad": {"candidates": 10, "variety": 0.8, "no_repeat_ngram": 2},
}


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Returns the content of a run.json of any earlier format in `MANIFEST_FORMAT`."""
    if manifest["format"] == 1:
        manifest = _upgrade_format_1(manifest)
    if manifest["format"] == 2:
        manifest = _upgrade_format_2(manifest)
    return manifest | {key: LATER_SETTINGS | manifest[key] for key in ("asked", "settings")}


def _upgrade_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 2 adds `given`, the names of the settings that the user specified."""
    identity = manifest["asked"]
    defaults = {}
    if identity["preset"] == "small":
        defaults = _FORMAT_1_DEFAULTS | _FORMAT_1_MODEL_DEFAULTS.get(identity["model"], {})
    explicit_names = [name for name, value in identity.items() if name not in defaults or defaults[name] != value]
    return manifest | {"format": 2, "given": explicit_names}


def _upgrade_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 3 adds the vocabulary's digest and the default step count. Neither can be derived for an older run."""
    return manifest | {"format": 3, "vocabulary_digest": None, "default_steps": None, "diverged": False}
