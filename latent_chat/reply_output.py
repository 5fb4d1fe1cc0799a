"""The text format in which commands print replies."""

from typing import TYPE_CHECKING

from latent_chat.files.terminal import escape_controls

if TYPE_CHECKING:
    from latent_chat.api import Reply

MAX_PRINTED_MESSAGE_LENGTH = 200


def print_replies(message: str | None, replies: list["Reply"], numbered: bool = False) -> None:
    """Prints `message` unless it is None, then each reply's score, text and keyword, and its rank if `numbered`."""
    if message is not None:
        suffix = "..." if len(message) > MAX_PRINTED_MESSAGE_LENGTH else ""
        print(f"> {escape_controls(message[:MAX_PRINTED_MESSAGE_LENGTH])}{suffix}")
    for rank, reply in enumerate(replies, 1):
        prefix = f"{rank}. " if numbered else ""
        suffix = f"  [{reply.keyword}]" if reply.keyword else ""
        print(escape_controls(f"  {prefix}{reply.score:.2f}  {reply.text}{suffix}"))
