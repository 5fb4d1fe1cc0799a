"""Counts of what reading and cleaning removed."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class ReadReport:
    """What one pass removed from a file or a corpus. The keys of the counters are reasons, worded for the user.

    Attributes:
        skipped: The turns that answer another but are not training replies.
        removed: The rows and messages that are not turns, such as private notes and malformed rows.
        cleaned: The messages that cleaning changed.
        raw_reply_word_count: The words of the training replies before cleaning.
        reply_word_count: The same after cleaning.
        labels: Some of the speakers and roles, for error messages.
        matched_labels: The normalized `reply_as` names that matched a speaker or a role.
    """

    skipped: Counter[str] = field(default_factory=Counter)
    removed: Counter[str] = field(default_factory=Counter)
    cleaned: Counter[str] = field(default_factory=Counter)
    raw_reply_word_count: int = 0
    reply_word_count: int = 0
    labels: set[str] = field(default_factory=set)
    matched_labels: set[str] = field(default_factory=set)

    def update(self, other: "ReadReport") -> None:
        """Adds the counts of `other`."""
        self.skipped += other.skipped
        self.removed += other.removed
        self.cleaned += other.cleaned
        self.raw_reply_word_count += other.raw_reply_word_count
        self.reply_word_count += other.reply_word_count
        self.labels |= other.labels
        self.matched_labels |= other.matched_labels
