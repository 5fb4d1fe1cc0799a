"""blocked.json: the words and phrases that stay banned for a run directory or an export directory."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from latent_chat.errors import InputError
from latent_chat.files.atomic_write import write_atomically

BLOCKED_FILE_NAME = "blocked.json"
_PHRASE_LIST = TypeAdapter(list[str])


def read_blocked_phrases(directory: Path) -> list[str]:
    path = directory / BLOCKED_FILE_NAME
    try:
        return _PHRASE_LIST.validate_json(path.read_bytes()) if path.exists() else []
    except ValidationError:
        raise InputError(
            f"{path} is corrupt; edit it into a JSON list of strings, or delete it and repeat export --block"
        ) from None


def add_blocked_phrases(directory: Path, phrases: Iterable[str]) -> None:
    """Appends the `phrases` that the directory's list lacks. Writes nothing if there are none."""
    stored = read_blocked_phrases(directory)
    if added := [phrase for phrase in dict.fromkeys(phrases) if phrase not in stored]:
        directory.mkdir(parents=True, exist_ok=True)
        with write_atomically(directory / BLOCKED_FILE_NAME) as stream:
            stream.write(_PHRASE_LIST.dump_json(stored + added, indent=2))
