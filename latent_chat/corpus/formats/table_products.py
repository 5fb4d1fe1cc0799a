"""Descriptions of the exported tables that the general column names of `columns` do not cover."""

import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from latent_chat.corpus.columns import Columns, normalize_name
from latent_chat.corpus.formats.products.help_desks import SALESFORCE_ROLES
from latent_chat.corpus.visibility import DRAFTS, SYSTEM_MESSAGES

_NOT_TEXT = "media and system messages"


class Exclusion(NamedTuple):
    """Removes the rows whose whole cell in `column` matches `pattern`, and counts them under `reason`."""

    column: str
    pattern: str
    reason: str


class TableProduct(NamedTuple):
    """One product's table. All column names are normalized.

    Attributes:
        name: The product's name, for the description of the file.
        signature: The columns that identify its header.
        fields: The column of each field that the general names miss or get wrong. It is used if it is present.
        exclusions: The rows that are not messages.
        name_columns: Further columns that hold personal names.
        message_types: The name of each code in the column of the `message_type` field.
        roles: Maps the values of the `role` field, in lower case, to "customer", "agent" or "bot".
    """

    name: str
    signature: frozenset[str]
    fields: dict[str, str]
    exclusions: tuple[Exclusion, ...] = ()
    name_columns: tuple[str, ...] = ()
    message_types: Mapping[str, str] = MappingProxyType({})
    roles: Mapping[str, str] = MappingProxyType({})

    def get_columns(self, header: Sequence[str]) -> Columns:
        names = list(map(normalize_name, header))
        return {field: names.index(name) for field, name in self.fields.items() if name in names}

    def compile_exclusions(self, header: Sequence[str]) -> list[tuple[int, re.Pattern[str], str]]:
        """Returns the column index, the pattern and the reason of each exclusion."""
        names = list(map(normalize_name, header))
        return [(names.index(column), re.compile(pattern), reason) for column, pattern, reason in self.exclusions]


_DISCORD_NOTICE = (
    r"Joined the server\.|Pinned a message\.|Started a thread\.|Started a call.*|Left the group\.|"
    r"(?:Added|Removed) .* (?:to|from) the group\.|(?:Added|Removed) a recipient\.|Changed the channel (?:name|icon).*"
)
_PRODUCTS = (
    TableProduct(
        "DiscordChatExporter",
        frozenset({"author", "date", "content", "attachments", "reactions"}),
        {},
        (Exclusion("content", _DISCORD_NOTICE, SYSTEM_MESSAGES),),
    ),
    TableProduct(
        "WeChatMsg",
        frozenset({"talkerid", "type", "issender", "strcontent"}),
        {"text": "strcontent", "conversation": "talkerid", "speaker": "nickname", "speaker_id": "sender"},
        (Exclusion("type", r"(?!1$).*", _NOT_TEXT),),
        ("remark",),
    ),
    TableProduct(
        "MemoTrace",
        frozenset({"类型", "发送人", "时间", "内容", "昵称"}),
        {"speaker": "昵称", "speaker_id": "发送人"},
        (Exclusion("类型", r"(?!文本|引用).*", _NOT_TEXT),),
        ("备注",),
    ),
    TableProduct(
        "PyWxDump",
        frozenset({"typename", "issender", "talker", "msg"}),
        {"speaker": "talker", "conversation": "roomname"},
        (Exclusion("typename", r"(?!文本|text|引用|带有引用).*", _NOT_TEXT),),
    ),
    TableProduct(
        "chatlog",
        frozenset({"time", "sendername", "sender", "talker", "content"}),
        {"speaker_id": "sender", "conversation": "talker"},
        name_columns=("talkername",),
    ),
    TableProduct(
        "Chatwoot",
        frozenset({"conversationid", "messagetype", "private", "sendertype", "content"}),
        {},
        message_types={"0": "incoming", "1": "outgoing", "2": "activity", "3": "template"},
    ),
    TableProduct(
        "Salesforce EmailMessage",
        frozenset({"parentid", "incoming", "textbody", "status"}),
        {"conversation": "parentid", "time": "messagedate"},
        (Exclusion("status", "5|Draft", DRAFTS),),
    ),
    TableProduct(
        "Salesforce CaseComment",
        frozenset({"parentid", "commentbody"}),
        {"conversation": "parentid"},
        roles=SALESFORCE_ROLES,
    ),
)


def find_product(header: Sequence[str]) -> TableProduct | None:
    names = set(map(normalize_name, header))
    return next((product for product in _PRODUCTS if product.signature <= names), None)
