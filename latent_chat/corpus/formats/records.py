"""Finds the dialogues, pairs and messages in the nested values of JSON, YAML and Parquet."""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import count, groupby
from typing import Any

from latent_chat.corpus.chat_log import convert_log
from latent_chat.corpus.columns import COLUMNS_ADVICE, is_agent_column, normalize_name, parse_column_request
from latent_chat.corpus.conversation import Conversation, Turn
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.fields import check_visible
from latent_chat.corpus.formats.dialogues import DialogueReader, has_author, unwrap_record
from latent_chat.corpus.formats.json_records import Record
from latent_chat.corpus.formats.products.product_format import ProductFormat
from latent_chat.corpus.formats.products.reader import ProductReader, find_product
from latent_chat.corpus.formats.record_layout import MalformedRecordError, RecordLayout, convert_to_label
from latent_chat.corpus.formats.rich_text import extract_text
from latent_chat.corpus.formats.scope import Scope, parse_person
from latent_chat.corpus.formats.ticket_cells import Entry, convert_ticket, find_transcript_keys, parse_transcript
from latent_chat.corpus.formats.training_records import convert_training_record
from latent_chat.corpus.roles import SideResolver
from latent_chat.corpus.speakers import Message, is_personal_name
from latent_chat.corpus.split_names import find_split
from latent_chat.corpus.turns import Pair, convert_messages, convert_pair_group, convert_references, convert_texts

MAX_DEPTH = 16  # how many levels below its record a conversation may be

type _PairGroup = tuple[bool, frozenset[str], str, str]  # the last arguments of `convert_pair_group`
type _Item = Conversation | tuple[_PairGroup, Pair] | Message

_MAX_PENDING_COUNT = 1000  # After this many unrecognized records and no others, the file is not a corpus.
_SAMPLED_ITEM_COUNT = 20  # the first items of a list, which decide whether it holds messages
# The keys whose lists hold turns or further records, in order of preference
_LIST_KEYS = (
    *("turns", "messages", "conversations", "conversation", "dialogue", "dialog", "dialogues", "dialogs"),
    *("utterances", "chat", "chats", "comments", "log", "transcript", "content", "tickets", "pairs", "data"),
    *("records", "rows", "items", "examples", "results"),
)


def convert_records(
    records: Iterable[Record], source: CorpusFile, users: list[Any] | None = None
) -> Iterator[Conversation]:
    """Yields the conversations in the records of one file. `users` are the records of the people who may be authors."""
    scope = Scope(source.split, ChainMap(), ChainMap())
    if users:
        scope = scope.add_people(users, is_participant=False)
    items: Iterator[Any] = _RecordWalker(source).walk_records(records, scope)
    for key, group in groupby(items, key=lambda item: item[0] if type(item) is tuple else type(item)):
        if key is Conversation:
            yield from group
        elif key is Message:
            yield from convert_log(group, source)
        elif isinstance(key, tuple):
            yield from convert_pair_group((pair for _, pair in group), source, *key)


class _RecordWalker:
    """Yields whole conversations, bare pairs, and messages that are still to be grouped and sorted."""

    def __init__(self, source: CorpusFile) -> None:
        self._source, self._line = source, 0
        self._has_text_columns = parse_column_request(source.options.columns).is_complete
        self._dialogue_reader = DialogueReader(source)
        self._get_product_reader = cache(partial(ProductReader, source=source))
        self._list_ids = (f"list {number}" for number in count())
        self._pending: list[tuple[int, str]] = []  # unrecognized records, until the file's format is known

    def walk_records(self, records: Iterable[Record], scope: Scope) -> Iterator[_Item]:
        for self._line, value in records:
            yield from self._walk_members([(value, scope)], 0)
        self._report_pending()

    def _walk_members(self, members: Iterable[tuple[Any, Scope]], depth: int) -> Iterator[_Item]:
        """Walks each value. One that is malformed does not affect the others."""
        if depth > MAX_DEPTH:
            raise self._source.build_error(self._line, f"no conversation within the limit of {MAX_DEPTH} nested levels")
        for value, scope in members:
            try:
                if isinstance(value, dict):
                    yield from self._walk_object(value, scope, depth)
                elif isinstance(value, list):
                    yield from self._walk_list(value, scope, depth)
                else:
                    raise MalformedRecordError("expected a dialogue, a pair or a message, but found a single value")
            except MalformedRecordError as error:
                self._pending.append((self._line, str(error)))
            except RecursionError:
                self._pending.append((self._line, "a text is nested deeper than the recursion limit"))
            if len(self._pending) == _MAX_PENDING_COUNT:
                self._report_pending()

    def _report_pending(self) -> None:
        """Reports unrecognized records. In a product's export they are expected: tickets without messages, users."""
        source = self._source
        if self._pending and not source.row_count:
            raise source.build_error(*self._pending[0], UnknownFormatError)
        for line, cause in self._pending:
            if self._get_product_reader.cache_info().currsize and cause.endswith(COLUMNS_ADVICE):
                source.report.removed["records without messages"] += 1
            else:
                source.skip_malformed_row(line, cause)
        self._pending.clear()

    def _walk_list(self, values: list[Any], scope: Scope, depth: int) -> Iterable[_Item]:
        match values:
            case []:
                return ()
            case [*_, {"history": list(history), "candidates": list(candidates)}]:
                # PersonaChat's last step holds the whole dialogue, and its last candidate is the true reply.
                return self._convert_texts(
                    [text for text in history + candidates[-1:] if text != "__ SILENCE __"], scope
                )
            case [dict(), *_] if product := self._find_product(values):
                return self._convert_product_messages(product, values, scope, next(self._list_ids))
            case [dict() as first, *_] if not self._find_transcript(first) and self._is_dialogue(values):
                return self._convert_dialogue(values, scope)
            case [dict() | list(), *_]:
                return self._walk_members(((value, scope) for value in values), depth + 1)
        return self._convert_texts(values, scope)

    def _walk_object(self, record: dict[str, Any], scope: Scope, depth: int) -> Iterable[_Item]:
        keys = tuple(record)
        if split_key := _find_split_key(keys):
            scope = scope._replace(split=find_split(extract_text(record[split_key])) or scope.split)
        if product := self._find_product([record]):
            return self._convert_product_messages(product, [record], scope, "file")
        if not self._has_text_columns and (training_record := convert_training_record(record)):
            self._source.add_fact(training_record[0])
            return self._convert_dialogue(training_record[1], scope)
        match record:
            case {"type": str(tag)} if len(record) == 2 and isinstance(record.get(tag), dict):  # a tagged union
                return self._walk_members([(record[tag], scope)], depth + 1)
            case {"messages": list(context), "responses": replies} | {"messages": list(context), "response": replies}:
                return self._convert_references(context, replies, scope)
        layout = self._dialogue_reader.find_layout(keys)
        if layout and "reply" in layout.keys:
            return self._convert_pair(record, layout, scope)
        if entries := self._find_transcript(record):
            cells = {key: convert_to_label(value) for key, value in record.items() if isinstance(value, str | bool)}
            self._source.row_count += 1
            return convert_ticket(entries, cells, self._line, scope.split, self._source)
        if not (layout and self._has_text_columns) and (key := _find_list_key(record, layout)):
            return self._walk_members([(record[key], scope.enter(record))], depth + 1)
        if layout:
            self._dialogue_reader.check_layout(layout, self._line, is_in_list=False)
            self._source.row_count += 1
            return filter(None, [self._dialogue_reader.read_message(record, layout, scope.split, self._line)])
        if members := self._find_members(record, scope, depth):
            return self._walk_members(members, depth + 1)
        raise MalformedRecordError(
            f"no turns, messages or pair among the keys {', '.join(keys)[:200]}; {COLUMNS_ADVICE}"
        )

    def _find_members(self, record: dict[str, Any], scope: Scope, depth: int) -> list[tuple[Any, Scope]]:
        """Returns an object's splits, or else the lists of messages anywhere in it, or else its records by id."""
        containers = {key: value for key, value in record.items() if _holds_records(value)}
        members = {key: value for key, value in containers.items() if find_split(key)}
        if not members and (message_lists := list(self._find_message_lists(record, scope, depth))):
            return message_lists
        if len(containers) == len(record) and not (members and dict in map(type, record.values())):
            members = containers
        return [(value, scope._replace(split=find_split(key) or scope.split)) for key, value in members.items()]

    def _find_message_lists(self, value: Any, scope: Scope, depth: int) -> Iterator[tuple[Any, Scope]]:
        """Searches under any key, so a list counts only if its items have both a text and an author."""
        if isinstance(value, dict):
            children, scope = list(value.values()), scope.enter(value)
            if len(children) > 1 and all(self._find_product([child]) for child in children):  # messages by id
                children = [children]
        elif self._find_product(value) or self._is_dialogue(value, requires_author=True):
            yield value, scope
            return
        else:
            children = value
        for child in children:
            if isinstance(child, dict | list) and depth < MAX_DEPTH:
                yield from self._find_message_lists(child, scope, depth + 1)

    def _find_product(self, values: list[Any]) -> ProductFormat | None:
        if not self._has_text_columns:
            for value in values[:_SAMPLED_ITEM_COUNT]:
                if isinstance(value, dict) and (product := find_product(tuple(value))):
                    return product
        return None

    def _find_transcript(self, record: dict[str, Any]) -> list[Entry]:
        """Returns the entries of a whole chat that is one string of `record`, or an empty list."""
        keys = tuple(record)
        texts = ((key, record[key]) for key in find_transcript_keys(keys, has_author(keys)))
        transcripts = (parse_transcript(key, text) for key, text in texts if isinstance(text, str))
        return [] if self._has_text_columns else next(filter(None, transcripts), [])

    def _is_dialogue(self, values: list[Any], requires_author: bool = False) -> bool:
        """Returns whether `values` are messages, and not records that contain lists of messages."""
        has_message = False
        for value in map(unwrap_record, values[:_SAMPLED_ITEM_COUNT]):
            if isinstance(value, dict):
                layout = self._dialogue_reader.find_member_layout(keys := tuple(value))
                if _find_list_key(value, layout):
                    return False
                has_message = has_message or bool(layout and (not requires_author or has_author(keys)))
        return has_message

    def _convert_product_messages(
        self, product: ProductFormat, records: list[Any], scope: Scope, list_id: str
    ) -> Iterable[_Item]:
        messages = self._get_product_reader(product).read_messages(records, scope, list_id, self._line)
        self._source.row_count += len(records)
        return messages

    def _convert_dialogue(self, records: list[Any], scope: Scope) -> Iterable[_Item]:
        messages = self._dialogue_reader.read_dialogue(records, scope, self._line)
        has_links = any(message.conversation or message.thread or message.parent for message in messages)
        if has_links or all(message.time for message in messages):
            self._source.row_count += len(records)
            list_id = next(self._list_ids)
            return [message._replace(conversation=message.conversation or list_id) for message in messages]
        self._source.row_count += 1
        return convert_messages(messages, self._source)

    def _convert_texts(self, values: list[Any], scope: Scope) -> Iterable[_Item]:
        texts = list(map(_require_text, values))
        self._source.row_count += 1
        return convert_texts(texts, scope.split, self._source)

    def _convert_pair(self, record: dict[str, Any], layout: RecordLayout, scope: Scope) -> Iterable[_Item]:
        query, reply = record[layout.keys["query"]], record[layout.keys["reply"]]
        self._dialogue_reader.check_layout(layout, self._line, is_in_list=False)
        fields = layout.read_fields(record) if len(layout.keys) > 2 else {}
        if fields and not check_visible(fields, self._line, self._source):
            self._source.row_count += 1
            return ()
        if split := find_split(fields.get("split", "")):
            scope = scope._replace(split=split)
        names = [name for key in layout.name_keys for name in parse_person(record.get(key)).names]
        speakers, customer = frozenset(filter(is_personal_name, names)), fields.get("customer", "")
        if isinstance(query, list) or isinstance(reply, list):
            conversations = self._convert_references(query if isinstance(query, list) else [query], reply, scope)
            return (each._replace(speakers=speakers, customer=customer or None) for each in conversations)
        pair = extract_text(query), extract_text(reply), scope.split
        self._source.row_count += 1
        return [((is_agent_column(layout.keys["reply"]), speakers, fields.get("conversation", ""), customer), pair)]

    def _convert_references(self, context: list[Any], replies: Any, scope: Scope) -> Iterator[Conversation]:
        """Converts the turns so far, as texts or messages, and one reply or a list of alternative replies."""
        if context and isinstance(context[0], dict):
            messages = self._dialogue_reader.read_dialogue(context, scope, self._line)
            sides = map(SideResolver(messages).get_side, messages)
            turns = [
                Turn(message.text, "assistant" if side == "bot" else side)
                for message, side in zip(messages, sides, strict=True)
            ]
        else:
            turns = [Turn(_require_text(text)) for text in context]
        self._source.row_count += 1
        texts = list(map(extract_text, replies if isinstance(replies, list) else [replies]))
        return convert_references(turns, texts, scope.split, self._source)


def _find_list_key(record: dict[str, Any], layout: RecordLayout | None) -> str | None:
    """Returns the key of the record's turns or further records. `layout` is the record's, if it can be a message."""
    text_key = layout and layout.keys["text"]
    if text_key and isinstance(page := record.get(text_key), dict) and isinstance(page.get("records"), list):
        return text_key  # the result of a Salesforce subquery
    keys = [key for key in _find_list_keys(tuple(record)) if isinstance(record[key], list)]
    if keys == ["content"] and (text_key == "content" or (text_key and has_author(tuple(record)))):
        return None  # These are the parts of one message.
    # An empty list beside a text belongs to that message, and is otherwise a conversation without turns.
    return next((key for key in keys if record[key]), keys[0] if keys and text_key in (None, *keys) else None)


@lru_cache(maxsize=256)
def _find_list_keys(keys: tuple[str, ...]) -> list[str]:
    keys_by_name = {normalize_name(key): key for key in reversed(keys)}
    return [keys_by_name[name] for name in _LIST_KEYS if name in keys_by_name]


@lru_cache(maxsize=256)
def _find_split_key(keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if normalize_name(key) == "split"), None)


def _holds_records(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and all(isinstance(item, list | dict) for item in value))


def _require_text(value: Any) -> str:
    if isinstance(value, list | dict | bytes):
        raise MalformedRecordError(f"expected a text, but found a {type(value).__name__}")
    return extract_text(value)
