"""Decides each message's side, and whose messages may become replies."""

import difflib
from collections.abc import Iterable
from functools import lru_cache

from latent_chat.corpus.report import ReadReport
from latent_chat.corpus.speakers import (
    Message,
    Side,
    get_role_side,
    get_speaker_side,
    normalize_label,
    strip_label_number,
)
from latent_chat.errors import InputError

# The `reply_as` names that select a whole side, whatever the file calls it.
_SIDE_NAMES: dict[str, Side] = {
    **dict.fromkeys(["agent", "assistant", "gpt"], "assistant"),
    **dict.fromkeys(["customer", "user", "human"], "user"),
    "bot": "bot",
}
_CUSTOMER_ROLES = frozenset({"customer", "contact", "visitor"})
_SHOWN_LABEL_COUNT = 20


class SideResolver:
    """Assigns sides to the messages of one dialogue or one chat log, once it has observed them all.

    A role always gives its side. A speaker's label gives one only if the labels differ in side, so "Agent 1" and
    "Agent 2" are peers. If just one of the user's and the assistant's sides is labelled, the others are on the other.
    The role "user" is an agent's where the only other people are customers or contacts: it means the product's user.
    """

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self._sides: set[Side | None] = set()
        self._roles: set[str] = set()  # those that give a side, normalized
        for message in messages:
            self.observe(message)

    @property
    def has_sides(self) -> bool:
        """Whether the messages tell agents from customers."""
        if self._sides == {"user"} and self._roles <= {"user", "human"}:  # A chat app calls all its members users.
            return False
        return (bool(self._roles) or len(self._sides) > 1) and not self._sides.isdisjoint(("user", "assistant"))

    @property
    def is_explicit(self) -> bool:
        """Whether no side is inferred from another speaker's label, which is valid only within a conversation."""
        return bool(self._roles) or None not in self._sides or not self.has_sides

    def observe(self, message: Message) -> None:
        if role_side := get_role_side(message.role):
            self._roles.add(strip_label_number(message.role))
        self._sides.add(role_side or get_speaker_side(message.speaker))

    def get_side(self, message: Message) -> Side | None:
        side = get_role_side(message.role) or get_speaker_side(message.speaker)
        if side == "bot":
            return side
        if not self.has_sides:
            return None
        is_user_agent = "assistant" not in self._sides and not self._roles.isdisjoint(_CUSTOMER_ROLES)
        if is_user_agent and normalize_label(message.role) == "user":
            return "assistant"
        if side or self._sides >= {"user", "assistant"}:
            return side
        return "assistant" if "user" in self._sides else "user"


def match_reply_as(reply_as: tuple[str, ...], message: Message, side: Side | None) -> frozenset[str]:
    """Returns the names in `reply_as` that select the author of `message`."""
    return _match_labels(reply_as, message.speaker, message.speaker_id, message.role, side)


def check_reply_as(reply_as: tuple[str, ...], report: ReadReport) -> None:
    """Raises InputError for a name in `reply_as` that matched nobody in the pass that `report` covers."""
    for name in reply_as:
        if name and name not in report.matched_labels:
            closest = difflib.get_close_matches(name, report.labels, n=1)
            advice = f"did you mean {closest[0]!r}? The" if closest else "the"
            labels = ", ".join(sorted(report.labels)[:_SHOWN_LABEL_COUNT])
            raise InputError(f"--reply-as {name} matches nobody; {advice} speakers and roles include {labels}")


@lru_cache(maxsize=4096)
def _match_labels(
    reply_as: tuple[str, ...], speaker: str, speaker_id: str, role: str, side: Side | None
) -> frozenset[str]:
    labels = {*map(normalize_label, (speaker, speaker_id, role)), strip_label_number(speaker)}
    labels |= {name for name, named_side in _SIDE_NAMES.items() if named_side == side}
    return frozenset(name for name in reply_as if name and normalize_label(name) in labels)
