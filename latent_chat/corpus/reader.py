"""The corpus: the user's files or Python data, as a stream of conversations."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from latent_chat.corpus.columns import parse_column_request
from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.default import get_default_name, read_default_conversations
from latent_chat.corpus.discovery import find_archive_sources, find_sources
from latent_chat.corpus.formats.detection import read_source
from latent_chat.corpus.options import ReadOptions
from latent_chat.corpus.python_data import SpooledData
from latent_chat.corpus.report import ReadReport
from latent_chat.corpus.roles import check_reply_as
from latent_chat.errors import InputError
from latent_chat.files.archive import is_archive, open_archive
from latent_chat.files.compression import convert_errors
from latent_chat.files.terminal import escape_controls

logger = logging.getLogger(__name__)

type Data = str | os.PathLike[str] | Iterable[Any] | None


class Corpus:
    """The conversations in files, directories or archives, in Python data, or for None in the default corpus.

    Python data is an iterable of (query, reply) pairs or of `messages` lists. Each iteration is a new pass that holds
    little in memory. After a pass, `report` counts what was removed and `describe` says how each file was read.

    `borrowed` options were chosen for other data, as those of training are for validation. Their columns and speakers
    then apply only to the files that have those columns and that name speakers.
    """

    def __init__(self, data: Data, options: ReadOptions = ReadOptions(), *, borrowed: bool = False) -> None:  # noqa: B008
        self.options, self._borrowed = options, borrowed
        self.report = ReadReport()
        self._description: list[str] = []
        self._warnings: set[str] = set()
        self.paths, self._python_data = _parse_data(data)
        # Invalid columns and missing files are reported at once.
        parse_column_request(options.columns)
        find_sources(self.paths, options)
        if options.reply_as and data is None and not borrowed:
            raise InputError("--reply-as needs data that names its speakers, which the default corpus does not")

    @property
    def skipped(self) -> Counter[str]:
        """The replies that the last pass left out, by reason."""
        return self.report.skipped

    def __iter__(self) -> Iterator[Conversation]:
        self.report, self._description = ReadReport(), []
        conversations = self._read_conversations()
        first = list(islice(conversations, 1))
        yield from first
        yield from conversations
        if self.options.reply_as and self.report.labels and not (self._borrowed and first):
            check_reply_as(self.options.reply_as, self.report)
        if not first:
            raise self._build_empty_error()

    def fingerprint(self) -> str:
        """Returns a digest of the content and the options. Moving or touching the files does not change it."""
        parts: list[str | bytes | None] = []
        if not self.paths:
            parts.append(self._python_data.digest if self._python_data else get_default_name())
        for source in find_sources(self.paths, self.options):
            for file in filter(None, [source, source.partner, *source.further_files, source.users_file]):
                with convert_errors(file.name, "a file"), file.path.open("rb") as stream:
                    parts += [file.split, file.path.suffix.lower(), hashlib.file_digest(stream, "sha256").digest()]
        serialized = ", ".join([self.options.serialize(), *map(repr, parts)])
        return hashlib.sha256(f"[{serialized}]".encode()).hexdigest()

    def describe(self) -> list[str]:
        """Returns a line for each file of the last pass: how it was read, or why it was skipped."""
        return list(self._description)

    def _read_conversations(self) -> Iterator[Conversation]:
        if self._python_data:
            source = CorpusFile(Path(), "data", options=self.options)
            source.add_fact("given in Python")
            return self._record_source(
                source, self._start_reading(source, self._python_data.read_conversations(source))
            )
        if not self.paths:
            self._description.append(f"{get_default_name()}: the default corpus")
            return read_default_conversations()
        sources = find_sources(self.paths, self.options)
        return chain.from_iterable(
            self._read_archive(source) if is_archive(source) else self._read_file(source) for source in sources
        )

    def _read_archive(self, archive: CorpusFile) -> Iterator[Conversation]:
        with open_archive(archive) as members:
            for source in find_archive_sources(archive, members):
                yield from self._read_file(source)

    def _read_file(self, source: CorpusFile) -> Iterator[Conversation]:
        try:
            conversations = self._start_reading(source, read_source(source))
        except UnknownFormatError as error:
            if self._borrowed and source.options.columns:
                return self._read_file(replace(source, options=replace(source.options, columns=None)))
            if not source.in_directory:
                raise
            self._description.append(f"skipped {error}")
            return iter(())
        return self._record_source(source, conversations)

    def _start_reading(self, source: CorpusFile, conversations: Iterator[Conversation]) -> Iterator[Conversation]:
        """Reads the first conversation, so that an UnknownFormatError is raised before any is yielded."""
        first = list(islice(conversations, 1))
        if first and self.options.reply_as and not source.report.labels and not self._borrowed:
            raise UnknownFormatError(f"{source.name}: names no speakers, so --reply-as cannot select among its replies")
        return chain(first, conversations)

    def _record_source(self, source: CorpusFile, conversations: Iterator[Conversation]) -> Iterator[Conversation]:
        yield from conversations
        source.check_malformed_rows()
        description = source.describe()
        if source.describe_malformed_rows() and description not in self._warnings:
            self._warnings.add(description)
            logger.warning("%s", escape_controls(description))
        self.report.update(source.report)
        self._description.append(description)

    def _build_empty_error(self) -> InputError:
        cause = f"{', '.join(map(str, self.paths)) or 'data'}: contains no replies"
        if self.skipped and self.report.labels:
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in self.skipped.items())
            labels = ", ".join(sorted(self.report.labels)[:20])
            cause += f" (left out: {reasons}); select the speakers or roles with --reply-as, from {labels}"
        return InputError(" | ".join([cause, *self._description[:5]]))


def _parse_data(data: Any) -> tuple[list[Path], SpooledData | None]:
    if data is None:
        return [], None
    if not isinstance(data, str | os.PathLike | Iterable):
        raise InputError(f"data must be a path, a list of paths or (query, reply) pairs, not {type(data).__name__}")
    items = iter([data] if isinstance(data, str | os.PathLike) else data)
    first = list(islice(items, 1))
    if not (first and isinstance(first[0], str | os.PathLike)):
        return [], SpooledData(chain(first, items))
    paths = [*first, *items]
    if not all(isinstance(path, str | os.PathLike) and os.fspath(path) for path in paths):
        raise InputError("data must be all paths or all (query, reply) pairs, and a path cannot be empty")
    return [Path(path).expanduser() for path in paths], None
