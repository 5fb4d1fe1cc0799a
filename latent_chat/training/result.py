"""The object that `fit` returns."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from latent_chat.storage.model_card import Traits
from latent_chat.suggestion.replier import Replier


class FitResult(Replier):
    """The replier of a trained model.

    Attributes:
        run: The run directory.
        export: The exported version. None on a worker other than the chief, which replies with its final weights.
        sample_messages: A few messages that suit the corpus.
    """

    def __init__(
        self, suggest: Callable[..., Any], traits: Traits, run: Path, export: Path | None, sample_messages: list[str]
    ) -> None:
        super().__init__(suggest, traits)
        self.run, self.export, self.sample_messages = run, export, sample_messages
