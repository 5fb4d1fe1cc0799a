"""The model card, which describes one exported version. Reading it does not import TensorFlow."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from latent_chat.errors import InputError
from latent_chat.storage.digests import compute_file_digest

CARD = Path("assets.extra", "model_card.json")
SEARCH_REVISION = 4  # Increment when a release changes the graph that is exported for the same weights and settings.


class Traits(BaseModel):
    """The properties of a model that a caller needs."""

    model: str
    takes_keyword: bool
    temperature: float  # the default, which `serving_default` uses


class ModelCard(Traits):
    """The content of model_card.json. It contains no text from the corpus."""

    format: Literal[1] = 1
    n: int  # the number of replies that the signatures return
    data: dict[str, Any]
    validation: dict[str, Any]
    settings: dict[str, Any]
    digest: str  # see `compute_export_digest`
    search: int = 1  # Versions with equal `digest` and `search` return equal replies.
    credits: list[str] = []  # licence notices of the third-party data inside the graph
    checksums: dict[str, str] = {}  # by relative path; empty before search revision 4

    def write(self, version: Path) -> None:
        """Writes the card into `version`, with the checksum of every other file that is there."""
        paths = sorted(path for path in version.rglob("*") if path.is_file() and path != version / CARD)
        checksums = {path.relative_to(version).as_posix(): compute_file_digest(path) for path in paths}
        (version / CARD).parent.mkdir(exist_ok=True)
        (version / CARD).write_text(self.model_copy(update={"checksums": checksums}).model_dump_json(indent=2), "utf-8")

    @classmethod
    def read(cls, version: Path) -> Self:
        try:
            return cls.model_validate_json((version / CARD).read_bytes())
        except ValidationError:
            raise InputError(
                f"{version / CARD} is corrupt or from a newer latent-chat; upgrade latent-chat, or export the model"
                " again: latent-chat export RUN"
            ) from None

    def find_corrupt_files(self, version: Path) -> list[str]:
        """Returns the relative paths of the files in `version` that are missing or fail their checksum."""
        return [
            name
            for name, checksum in self.checksums.items()
            if not (version / name).is_file() or compute_file_digest(version / name) != checksum
        ]
