"""The conversation, which is the unit that every reader yields."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

type Role = Literal["user", "assistant"]

MAX_TURN_COUNT = 2000  # A longer conversation is yielded in parts.
CONTEXT_TURN_COUNT = 8  # the earlier turns that a part or a branch repeats as its context


class Turn(NamedTuple):
    """All that one speaker says before another speaks.

    Attributes:
        text: The cleaned text, not yet redacted. It may be empty.
        role: None where the file does not give it. Speakers are then taken to alternate. Bots are assistants.
        is_reply: Whether the turn is a training reply. The first turn of a conversation never is.
    """

    text: str
    role: Role | None = None
    is_reply: bool = False


class Conversation(NamedTuple):
    """The turns of one conversation, oldest first. At least one is a reply.

    Attributes:
        turns: The turns.
        split: "train", "valid" or "test", where the file gives it.
        speakers: The personal names that the file's fields give.
        customer: The customer's identifier, where the file gives it.
        is_continuation: Whether this is a further part or branch of the conversation that was yielded before it. It
            repeats some earlier turns as context, so the two must count as one and stay in one split.
        alternatives: Further replies that could replace the last turn, as in a test set with several references.
    """

    turns: list[Turn]
    split: str | None = None
    speakers: frozenset[str] = frozenset()
    customer: str | None = None
    is_continuation: bool = False
    alternatives: tuple[str, ...] = ()

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The (query, reply) texts of each reply. The query is the latest earlier turn of the other side."""
        pairs = []
        query = previous = self.turns[0]
        for turn in self.turns[1:]:
            if turn.role is None or turn.role != previous.role:
                query = previous
            if turn.is_reply:
                pairs.append((query.text, turn.text))
            previous = turn
        return pairs + [(query.text, alternative) for alternative in self.alternatives]


def partition_turns(turns: Iterable[Turn]) -> Iterator[list[Turn]]:
    """Splits a conversation into parts of at most `MAX_TURN_COUNT` turns, and omits the parts that have no reply."""
    part: list[Turn] = []
    has_reply = False
    for turn in turns:
        if len(part) == MAX_TURN_COUNT:
            if has_reply:
                yield part
            part, has_reply = convert_to_context(part), False
        part.append(turn)
        has_reply = has_reply or turn.is_reply
    if has_reply:
        yield part


def convert_to_context(turns: list[Turn]) -> list[Turn]:
    """Returns the last `CONTEXT_TURN_COUNT` turns, with none marked as a reply."""
    return [Turn(turn.text, turn.role) for turn in turns[-CONTEXT_TURN_COUNT:]]
