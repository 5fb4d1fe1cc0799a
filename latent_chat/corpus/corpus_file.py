"""One file of a corpus during one pass, with the record of how it was read."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from latent_chat.corpus.cleaning import clean_message
from latent_chat.corpus.options import ReadOptions
from latent_chat.corpus.report import ReadReport
from latent_chat.errors import InputError
from latent_chat.files.input_file import InputFile

MAX_MALFORMED_FRACTION = 0.05

_MALFORMED = "malformed rows"
_EARLY_CHECK_COUNT = 1000  # From this many malformed rows on, the fraction is checked before the file ends.
_SHOWN_ROW_COUNT = 5
_OPENING_FENCE = re.compile(r"\s*(?:[^\n\t\"]*:\s*\n)?(?P<fence>`{3,}|~{3,})\w*[ \t]*\n")


class UnknownFormatError(InputError):
    """A file contains no recognizable conversations. In a directory or an archive, such a file is skipped."""


@dataclass
class CorpusFile(InputFile):
    """A file of a corpus. Its reader records here what the user must be told.

    Attributes:
        options: The user's options.
        split: The split that the file's name or directory gives.
        in_directory: Whether the file was found in a directory or an archive, and not named by the user.
        partner: The second file of a format that has two.
        further_files: Files that are read as its continuation, because their threads span files.
        users_file: A JSON file that lists the authors.
        facts: How the file is read: its format, separator, columns and so on.
        column_names: The name of each field's column, for error messages.
        notes: Counts of the assumptions that reading made, by description.
        report: Counts of what was removed.
        row_count: The well-formed rows or records so far. A reader that calls `skip_malformed_row` must count them.
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    split: str | None = None
    in_directory: bool = False
    partner: "CorpusFile | None" = None
    further_files: list["CorpusFile"] = field(default_factory=list)
    users_file: "CorpusFile | None" = None
    facts: list[str] = field(default_factory=list, init=False)
    column_names: dict[str, str] = field(default_factory=dict, init=False)
    notes: Counter[str] = field(default_factory=Counter, init=False)
    report: ReadReport = field(default_factory=ReadReport, init=False)
    row_count: int = field(default=0, init=False)
    _malformed_rows: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.declared_encoding = self.options.encoding

    def read_blocks(self, strict: bool = True) -> Iterator[str]:
        """Yields the text without a Markdown code fence around it. Line numbers stay the same."""
        blocks = super().read_blocks(strict)
        block = next(blocks, "")
        self.add_fact(self.encoding)
        if not (opening := _OPENING_FENCE.match(block)):
            yield block
            yield from blocks
            return
        self.add_fact("inside a Markdown code fence")
        previous_block, block = "", "\n" * opening[0].count("\n") + block[opening.end() :]
        for next_block in blocks:
            yield previous_block
            previous_block, block = block, next_block
        content, fence, _ = (tail := previous_block + block).rpartition("\n" + opening["fence"])
        yield content if fence else tail

    def clean_text(self, text: str, is_reply: bool = False) -> str:
        """Cleans one message and counts the changes. Every reader's messages pass through here once."""
        report = self.report
        cleaned = clean_message(text, report.cleaned)
        if is_reply:
            word_count = len(cleaned.split())
            report.reply_word_count += word_count
            report.raw_reply_word_count += word_count if cleaned == text else len(text.split())
        return cleaned

    def add_fact(self, fact: str) -> None:
        if fact not in self.facts:
            self.facts.append(fact)

    def skip_malformed_row(self, number: int, cause: str, is_counted: bool = False) -> None:
        """Records a row that cannot be read. If `is_counted`, the row is subtracted from `row_count`.

        `cause` is logged, so it must not quote a message.
        """
        self.row_count = max(self.row_count - is_counted, 0)
        self.report.removed[_MALFORMED] += 1
        if len(self._malformed_rows) < _SHOWN_ROW_COUNT:
            self._malformed_rows.append(f"{self.unit} {number}: {cause}")
        if self.report.removed[_MALFORMED] >= _EARLY_CHECK_COUNT:
            self.check_malformed_rows()

    def check_malformed_rows(self) -> None:
        """Raises InputError if more than `MAX_MALFORMED_FRACTION` of the rows so far were malformed."""
        malformed_count = self.report.removed[_MALFORMED]
        total_count = malformed_count + self.row_count
        if malformed_count > MAX_MALFORMED_FRACTION * total_count:
            raise InputError(
                f"{self.name}, {self._malformed_rows[0]} ({malformed_count:,} of {total_count:,} rows are malformed; "
                f"at most {MAX_MALFORMED_FRACTION:.0%} are skipped)"
            )

    def describe_malformed_rows(self) -> str:
        """Returns the number and the cause of the first malformed rows, or "" if there are none."""
        return " | ".join(self._malformed_rows)

    def describe(self) -> str:
        """Returns one line on how the file was read."""
        names = f"{self.name} and {self.partner.name}" if self.partner else self.name
        if self.further_files:
            names += f" and {len(self.further_files):,} more"
        split = [f"{self.split} split"] if self.split else []
        counts = [f"{note}: {count:,}" for note, count in self.notes.items()]
        for reason, count in self.report.removed.items():
            examples = f" ({self.describe_malformed_rows()})" if reason == _MALFORMED else ""
            counts.append(f"{reason} left out: {count:,}{examples}")
        return "; ".join([f"{names}: {', '.join(self.facts + split)}", *counts])
