"""An export directory: numbered SavedModel versions, as TensorFlow Serving expects them."""

import contextlib
from pathlib import Path

from latent_chat.errors import InputError
from latent_chat.storage.model_card import CARD, ModelCard


def list_version_numbers(directory: Path) -> list[int]:
    """Returns the numbers in use, in ascending order, including those of other programs' exports."""
    return sorted(int(path.name) for path in directory.glob("*") if path.name.isascii() and path.name.isdigit())


def list_versions(directory: Path) -> list[Path]:
    """Returns the versions that have a model card, newest first."""
    versions = (directory / str(number) for number in reversed(list_version_numbers(directory)))
    return [version for version in versions if (version / CARD).is_file()]


def find_equivalent_version(versions: list[Path], card: ModelCard) -> Path | None:
    """Returns the first of `versions` that was written with the digest and the search revision of `card`."""
    for version in versions:
        with contextlib.suppress(InputError):  # An unreadable card may belong to any model.
            stored_card = ModelCard.read(version)
            if (stored_card.digest, stored_card.search) == (card.digest, card.search):
                return version
    return None
