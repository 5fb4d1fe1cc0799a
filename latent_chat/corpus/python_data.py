"""Pairs and conversations that a Python program passes in place of files."""

import hashlib
import json
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import batched, groupby, islice, starmap
from typing import Any

from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.messages import parse_messages
from latent_chat.corpus.speakers import Message
from latent_chat.corpus.turns import convert_messages, convert_pairs
from latent_chat.errors import InputError
from latent_chat.files.encoding import normalize_text

_BATCH_SIZE = 2000  # The digest, which stored runs hold, depends on it.


class SpooledData:
    """Stores the items in an unnamed temporary file, so that a generator of any length can be read repeatedly."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._batch_sizes: list[int] = []  # in bytes
        digest = hashlib.sha256()
        for batch in batched(starmap(_validate_item, enumerate(items, 1)), _BATCH_SIZE, strict=False):
            line = json.dumps(batch).encode() + b"\n"
            digest.update(line)
            self._batch_sizes.append(self._file.write(line))
        self._file.flush()
        self.digest = digest.hexdigest()

    def read_conversations(self, source: CorpusFile) -> Iterator[Conversation]:
        for is_pair, items in groupby(self._read_items(), key=lambda item: isinstance(item[0], str)):
            if is_pair:
                yield from convert_pairs(((query, reply, None) for query, reply in items), source)
            else:
                for turns in items:
                    yield from convert_messages([Message(text, role=role) for text, role in turns], source)

    def _read_items(self) -> Iterator[Any]:
        offset = 0
        for size in self._batch_sizes:
            yield from json.loads(os.pread(self._file.fileno(), size, offset))  # Passes may overlap.
            offset += size


def _validate_item(number: int, item: Any) -> list[Any]:
    """Returns [query, reply] for a pair, and a list of [text, role] for a list of messages."""
    if isinstance(item, Mapping) and "messages" in item:
        item = item["messages"]
    if isinstance(item, list | tuple) and item and isinstance(item[0], Mapping):
        try:
            return [(turn.text, turn.role) for turn in parse_messages(item)]
        except InputError as error:
            raise InputError(f"data, item {number}: {error}") from None
    texts = list(islice(item, 3)) if isinstance(item, Iterable) and not isinstance(item, str | Mapping | Set) else []
    if len(texts) != 2 or not (isinstance(texts[0], str) and isinstance(texts[1], str)):
        raise InputError(
            f"data, item {number}: expected a (query, reply) pair of strings or a list of messages, "
            f"not {repr(item)[:100]}"
        )
    return [normalize_text(texts[0]), normalize_text(texts[1])]
