"""Train a small model on your own conversations, and suggest several different replies to a message."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from latent_chat.api import InputError, Replier, Reply, fit, load

__all__ = ["InputError", "Replier", "Reply", "fit", "load"]


def __getattr__(name: str) -> Any:
    """Imports the API lazily, so that `--help` does not pay for the import."""
    if name in __all__:
        return getattr(importlib.import_module("latent_chat.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
