"""The statistics of a prepared corpus. They contain no text, so logging them discloses nothing."""

from collections import Counter
from dataclasses import dataclass, field

_MIN_SHARED_REPLY_FRACTION = 0.02
_MIN_SAYABLE_FRACTION, _MIN_SAYABLE_FRACTION_WITHOUT_REPLIES = 0.25, 0.5

_SLOT_DESCRIPTIONS = {
    "[name]": "names of people",
    "[password]": "passwords and other secrets",
    "[username]": "logins",
    "[card]": "payment card details",
    "[email]": "e-mail addresses that are not the company's",
    "[handle]": "social media handles that are not the company's",
    "[number]": "phone, order and account numbers that are not the company's",
    "[address]": "street addresses and postcodes that are not the company's",
    "[ip]": "network addresses that are not the company's",
    "[mac]": "hardware addresses",
    "[link]": "links that agents gave in too few conversations",
    "[price]": "prices that agents gave in too few conversations",
    "[date]": "dates that agents gave in too few conversations",
    "[time]": "times of day that agents gave in too few conversations",
    "[amount]": "amounts that agents gave in too few conversations",
    "[code]": "codes that agents gave in too few conversations",
}


@dataclass
class LengthReport:
    """The lengths in tokens of the training messages or replies."""

    median: int
    percentile_90: int
    limit: int
    truncated_count: int

    def format_line(self, name: str, kept_part: str) -> str:
        return (
            f"{name}: median {self.median} tokens, 90th percentile {self.percentile_90}, "
            f"{self.truncated_count:,} cut to {self.limit}, keeping {kept_part}"
        )


@dataclass
class PrivacyReport:
    """The effect of redaction and of the sharing rule on the training data."""

    slot_counts: Counter[str] = field(default_factory=Counter)
    vocative_count: int = 0
    fact_count: int = 0
    written_word_count: int = 0
    """The words and details in the replies before redaction."""
    kept_word_count: int = 0
    """The words and details in the replies that redaction kept."""
    reply_count: int = 0
    shared_reply_count: int = 0
    """The replies that can be generated word for word."""
    word_token_count: int = 0
    """The word tokens in the redacted replies, unknown words included."""
    sayable_token_count: int = 0
    """The word tokens that are in the vocabulary and form a shared pair with the word before."""

    @property
    def sayable_fraction(self) -> float:
        return self.sayable_token_count / self.word_token_count if self.word_token_count else 1.0

    @property
    def kept_fraction(self) -> float:
        return self.kept_word_count / self.written_word_count if self.written_word_count else 1.0

    @property
    def has_too_little_text(self) -> bool:
        """Whether the sharing rule leaves few words, or only fragments and almost no whole reply."""
        has_replies = self.shared_reply_count >= _MIN_SHARED_REPLY_FRACTION * self.reply_count
        return self.sayable_fraction < (_MIN_SAYABLE_FRACTION if has_replies else _MIN_SAYABLE_FRACTION_WITHOUT_REPLIES)

    def format_lines(self, privacy_level: int) -> list[str]:
        if not privacy_level:
            return ["Privacy: off (private=false), so nothing is redacted and any word may be suggested"]
        lines = [f"Redaction: {self.kept_fraction:.1%} of the agents' words are kept"]
        for slot, count in Counter(self.slot_counts).most_common():
            lines.append(f"  {count:,} replaced by {slot}: {_SLOT_DESCRIPTIONS.get(slot, 'private details')}")
        if self.vocative_count:
            lines.append(f"  {self.vocative_count:,} removed: names that only address someone")
        if self.fact_count:
            lines.append(
                f"  {self.fact_count:,} kept as company facts: links, prices and other details that agents often gave"
            )
        if privacy_level == 1:
            return [*lines, "Sharing rule: off (min_conversation_count=1), so any word that is kept may be suggested"]
        return [
            *lines,
            f"Sharing rule: {self.shared_reply_count:,} of {self.reply_count:,} replies pass, and "
            f"{self.sayable_fraction:.1%} of their words can be said where they stand",
            f"  a word or a pair of adjacent words is said only if {privacy_level} conversations share it",
        ]


@dataclass
class Report:
    """Each pair that was read counts in `train_count`, `valid_count` or `drop_counts`."""

    train_count: int
    valid_count: int
    drop_counts: Counter[str]
    queries: LengthReport
    replies: LengthReport
    language: str
    vocabulary_size: int
    train_unknown_fraction: float
    valid_unknown_fraction: float
    privacy_level: int
    privacy: PrivacyReport
    notes: list[str]

    @property
    def read_count(self) -> int:
        return self.train_count + self.valid_count + sum(self.drop_counts.values())

    def format_lines(self) -> list[str]:
        drops = Counter(self.drop_counts).most_common()
        unknown = f"{self.train_unknown_fraction:.1%} of training"
        if self.valid_count:
            unknown += f" and {self.valid_unknown_fraction:.1%} of validation"
        return [
            f"Pairs: {self.read_count:,} read, {self.train_count:,} for training, {self.valid_count:,} for validation",
            *(f"  {count:,} dropped: {reason}" for reason, count in drops if count),
            self.queries.format_line("Messages", "the start and the end"),
            self.replies.format_line("Replies", "the start"),
            f"Vocabulary: {self.vocabulary_size:,} tokens ({self.language}); unknown words are {unknown}",
            *self.privacy.format_lines(self.privacy_level),
            *self.notes,
        ]
