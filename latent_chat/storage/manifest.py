"""run.json: the identity of a run, its resolved settings and the size of its data."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from latent_chat.config import Settings

# Unless they are explicit, these settings are reduced for a small corpus, so their defaults do not identify a run.
CORPUS_DEPENDENT_SETTINGS = "batch_size", "clusters"


@dataclass(frozen=True)
class RunIdentity:
    """What a `train` command requests. A command resumes the run that has its identity."""

    settings: Settings  # before the corpus resolves any of them
    explicit_names: Collection[str]  # the settings that the user specified
    training_data_digest: str
    validation_data_digest: str | None = None
    word_vectors_digest: str | None = None
    base_weights_digest: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Returns the `asked` object of run.json. It omits the precision, so that a run can move to other hardware."""
        return (
            self.settings.model_dump(mode="json", exclude={"precision"})
            | {name: "automatic" for name in CORPUS_DEPENDENT_SETTINGS if name not in self.explicit_names}
            | {
                "training data": self.training_data_digest,
                "validation data": self.validation_data_digest,
                "word vectors": self.word_vectors_digest,
                "starting weights": self.base_weights_digest,
            }
        )


class Manifest(BaseModel):
    """The content of run.json. The aliases are the stored keys."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    format: Literal[3] = 3
    identity: dict[str, Any] = Field(alias="asked")  # see `RunIdentity.to_json`
    explicit_names: list[str] = Field(alias="given")
    settings: Settings  # with the values that the corpus resolved
    data: dict[str, Any]
    named_by_user: bool  # whether --out chose the directory
    vocabulary_digest: str | None  # None for a run that began before format 3
    default_steps: int | None  # the length of the run if none is given; None for a run that began before format 3
    diverged: bool = False  # The run stopped by diverging, so it may resume with another learning rate.

    def list_differences(self, identity: RunIdentity) -> list[str]:
        """Returns the reasons why a command with `identity` does not resume this run.

        A setting that is explicit in neither is ignored: a run keeps the defaults of the release that began it.
        """
        ignored_names = set(Settings.model_fields) - {*self.explicit_names, *identity.explicit_names}
        if self.diverged:
            ignored_names.add("learning_rate")
        return [
            _describe_difference(name, self.identity, value)
            for name, value in identity.to_json().items()
            if self.identity.get(name, value) != value and name not in ignored_names
        ]


def _describe_difference(name: str, stored: Mapping[str, Any], value: Any) -> str:
    return f"its {name} was {stored[name]}, not {value}" if name in Settings.model_fields else f"it had other {name}"
