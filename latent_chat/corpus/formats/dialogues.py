"""Converts message records in no product's format, whose fields are recognized by their keys."""

from functools import lru_cache
from typing import Any

from latent_chat.corpus.cleaning import clean_message
from latent_chat.corpus.column_checks import check_columns, check_comment_type, check_unused_cells, find_unused_columns
from latent_chat.corpus.columns import describe_columns, normalize_name, parse_column_request, recognize_columns
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.fields import build_message
from latent_chat.corpus.formats.record_layout import MalformedRecordError, RecordLayout, find_layout
from latent_chat.corpus.formats.rich_text import extract_text
from latent_chat.corpus.formats.scope import Scope, parse_person
from latent_chat.corpus.speakers import Message, get_role_side, get_speaker_side
from latent_chat.corpus.visibility import SYSTEM_MESSAGES

_AUTHOR_FIELDS = frozenset({"speaker", "speaker_id", "role", "is_customer", "is_agent"})
_WEIGHT_KEYS = frozenset({"weight", "train", "training", "loss", "loss_weight", "loss_scale"})
_MODEL_KEYS = _WEIGHT_KEYS | frozenset({"tool_calls", "function_call", "tool_call_id", "reasoning_content"})
_AUTHOR_KEYS = frozenset({"sender", "from", "author", "user"})
_MAX_FACT_COUNT = 4


@lru_cache(maxsize=1024)
def has_author(keys: tuple[str, ...]) -> bool:
    """Returns whether a key names an author. "name" alone does not, since it also labels custom fields."""
    return not _AUTHOR_FIELDS.isdisjoint(recognize_columns(keys))


def unwrap_record(record: Any) -> Any:
    """Returns the fields of a JSON:API resource, or the object inside a wrapper such as {"node": {...}}."""
    match record:
        case {"attributes": dict(attributes), "relationships": dict(relationships)}:
            links = {f"{name}_id": link.get("data") for name, link in relationships.items() if isinstance(link, dict)}
            identifiers = {key: data.get("id") for key, data in links.items() if isinstance(data, dict)}
            return {"type": record.get("type")} | identifiers | attributes
        case dict() if len(record) == 1 and isinstance(inner := next(iter(record.values())), dict):
            return inner if has_author(tuple(inner)) else record
    return record


class DialogueReader:
    """Reads the message records of one file."""

    def __init__(self, source: CorpusFile) -> None:
        self._source = source
        self._checked_layouts: set[tuple[tuple[str, ...], bool]] = set()
        self._unused_keys: dict[tuple[str, ...], list[str]] = {}
        self.find_layout = lru_cache(maxsize=256)(lambda keys: find_layout(keys, source.options.columns))
        self.find_member_layout = lru_cache(maxsize=256)(self._find_member_layout)

    def check_layout(self, layout: RecordLayout, line: int, is_in_list: bool) -> None:
        """Stops the read at an unused key that could change what is paired or private. Each layout is checked once."""
        if (identity := (tuple(layout.names), is_in_list)) in self._checked_layouts:
            return
        self._checked_layouts.add(identity)
        names = ["" if name in _MODEL_KEYS else name for name in layout.names]
        # In a list, the list itself is the thread.
        columns = {"thread": len(names)} | layout.columns if is_in_list else layout.columns
        check_columns([*names, ""], columns, self._source, line)
        self._unused_keys[identity[0]] = [names[index] for index in find_unused_columns(names, columns, self._source)]
        if len(self._source.facts) < _MAX_FACT_COUNT:
            self._source.add_fact(describe_columns(layout.names, layout.columns))

    def read_dialogue(self, records: list[Any], scope: Scope, line: int) -> list[Message]:
        """Returns the visible messages of one list, after the ticket's description if they do not repeat it."""
        messages: list[Message] = []
        types: set[tuple[int, str]] = set()
        for record in map(unwrap_record, records):
            if not isinstance(record, dict):
                raise MalformedRecordError(f"expected a message, but found a {type(record).__name__}")
            if layout := self.find_member_layout(tuple(record)):
                self.check_layout(layout, line, is_in_list=True)
                if type_key := layout.keys.get("message_type", layout.keys.get("kind")):
                    types.add((line, str(record.get(type_key))))
                    check_comment_type(types, type_key, layout.columns, self._source)
                if "recipient" in layout.keys and any(normalize_name(key).endswith("id") for key in scope.outer):
                    record = record | {layout.keys["recipient"]: None}  # The enclosing object is the conversation.
                messages += filter(None, [self.read_message(record, layout, scope.split, line)])
            elif "type" in record or has_author(tuple(record)):
                self._source.report.removed[SYSTEM_MESSAGES] += 1
            else:
                raise MalformedRecordError(f"a message has no text among its keys {', '.join(record)[:200]}")
        messages = scope.complete_messages(messages)
        return _add_description(messages, scope) if "description" in scope.outer else messages

    def read_message(
        self, record: dict[str, Any], layout: RecordLayout, split: str | None, line: int
    ) -> Message | None:
        """Returns the message in `record`, or None if it is not a turn. `check_layout` must be called first."""
        if unused_keys := self._unused_keys[tuple(layout.names)]:
            cells = {key: str(value) for key in unused_keys if isinstance(value := record.get(key), str | bool)}
            if not check_unused_cells(cells, layout.columns, self._source, line):
                return None
        fields = layout.read_fields(record)
        names = [name for key in layout.name_keys for name in parse_person(record.get(key)).names]
        if isinstance(value := record.get(layout.keys.get("speaker", "")), dict):
            author = parse_person(value)
            fields = {"role": author.role, "speaker_id": author.id} | fields | {"speaker": author.name}
            names += author.names
        for key in sorted(_AUTHOR_KEYS.intersection(record) - {layout.keys.get("speaker")}):
            # A record may give both a name and a side: {"from": "Ann", "sender": "Customer"}.
            if (label := parse_person(record[key])).name:
                names += label.names
                if not fields.get("role") and get_speaker_side(label.name):
                    fields["role"] = label.name
        # Beside a role, a channel is not a conversation but a medium, such as "email", or a model's reasoning.
        has_channel = fields.get("role") and layout.keys.get("conversation") == "channel"
        if has_channel and fields.pop("conversation", "") == "analysis":
            fields["role"] = "tool"
        message = build_message(fields, line, split, self._source, names)
        if message and any(
            record[key] in (0, "0", "0.0") for key in _WEIGHT_KEYS.intersection(record)
        ):  # False equals 0.
            return message._replace(is_context=True)
        return message

    def _find_member_layout(self, keys: tuple[str, ...]) -> RecordLayout | None:
        """Returns the layout of a message in a list, where it need not name its author."""
        layout = self.find_layout(keys)
        if not layout and not parse_column_request(self._source.options.columns).is_complete:
            layout = self.find_layout((*keys, "speaker"))
        return layout if layout and "text" in layout.keys else None


def _add_description(messages: list[Message], scope: Scope) -> list[Message]:
    """Prepends a ticket's description as the customer's first message, if the others have sides."""
    text = extract_text(scope.outer["description"])
    is_ticket = "subject" in scope.outer or bool(scope.customer)
    has_agent = any(get_role_side(message.role) == "assistant" for message in messages)
    if not (text and is_ticket and has_agent):
        return messages
    words = clean_message(text).split()  # One copy may be HTML and the other plain text.
    if any(clean_message(message.text).split() == words for message in (messages[0], messages[-1])):
        return messages
    first = messages[0]
    opening = Message(text, "", "customer", first.split, first.conversation, first.time and "0", line=first.line)
    return [opening, *messages]
