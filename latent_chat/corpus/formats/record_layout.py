"""Maps the keys of a record to the fields of a pair or a message."""

from typing import Any, NamedTuple

from latent_chat.corpus.columns import find_columns, find_name_columns, normalize_name, parse_column_request
from latent_chat.corpus.formats.rich_text import extract_text

_LABEL_KEYS = ("id", "name", "type", "value", "$date")


class MalformedRecordError(Exception):
    """A record has an unexpected structure. The message is shown to the user, so it must not quote a text."""


class RecordLayout(NamedTuple):
    """What is the same for all records with the same keys.

    Attributes:
        names: The keys, followed by those that `--columns` or the caller added.
        columns: The index in `names` of each field.
        keys: The key of each field.
        name_keys: The keys that give personal names.
    """

    names: list[str]
    columns: dict[str, int]
    keys: dict[str, str]
    name_keys: list[str]

    def read_fields(self, record: dict[str, Any]) -> dict[str, str]:
        """Returns the text of each field that `record` has."""
        return {
            field: extract_text(record[key]) if field == "text" else convert_to_label(record[key])
            for field, key in self.keys.items()
            if key in record
        }


def find_layout(keys: tuple[str, ...], requested: tuple[str, ...] | None) -> RecordLayout | None:
    """Returns the layout of a pair or a message with these keys, or None if they describe neither.

    Unlike a table's rows, records may omit a key that `requested` names, unless it names the texts.
    """
    request, names = parse_column_request(requested), list(keys)
    if not request.is_complete:
        normalized_keys = set(map(normalize_name, keys))
        names += [name for name in request.names.values() if name and normalize_name(name) not in normalized_keys]
    if not (columns := find_columns(names, requested)):
        return None
    name_keys = [names[index] for index in find_name_columns(names, columns)]
    return RecordLayout(names, columns, {field: names[index] for field, index in columns.items()}, name_keys)


def convert_to_label(value: Any) -> str:
    """Returns an id, a time or a flag as text. An object stands for its id, name or type."""
    if isinstance(value, dict):
        value = next(filter(None, map(value.get, _LABEL_KEYS)), str(value) if value else None)
    return extract_text(value)
