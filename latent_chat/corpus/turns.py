"""Builds conversations from messages, from alternating texts and from bare pairs. All readers end here."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, dropwhile, filterfalse, groupby, islice

from latent_chat.corpus.cleaning import NOISE_MARKERS
from latent_chat.corpus.conversation import (
    MAX_TURN_COUNT,
    Conversation,
    Role,
    Turn,
    convert_to_context,
    partition_turns,
)
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.roles import SideResolver, match_reply_as
from latent_chat.corpus.speakers import Message, Side, is_personal_name, normalize_label

type Pair = tuple[str, str, str | None]  # query, reply, split

_MAX_MESSAGES_PER_TURN = 100  # bounds the memory that one speaker's repeated rows take
_PAIR_BATCH_SIZE = 256
_MAX_LABEL_COUNT = 1000
_ROLE_BY_SIDE: dict[Side | None, Role | None] = {"user": "user", "assistant": "assistant", "bot": "assistant"}
_SKIP_REASONS: dict[Side | None, str] = {
    "user": "reply by a customer",
    "bot": "reply by a bot",
    None: "reply by someone whose role is unknown",
}


def convert_messages(
    messages: Iterable[Message], source: CorpusFile, resolver: SideResolver | None = None
) -> Iterator[Conversation]:
    """Converts the messages of one conversation, oldest first, into turns.

    Messages are cleaned here, and one that is then empty is dropped. Where the messages tell agents from customers,
    only agents' turns are replies, unless `reply_as` selects others.

    Args:
        messages: The messages, without private notes and system messages.
        source: The file, which receives the counts.
        resolver: One that has observed the whole file. The default observes `messages` alone.
    """
    if resolver is None:
        messages = iter(messages)
        first_messages = list(islice(messages, MAX_TURN_COUNT))
        resolver, messages = SideResolver(first_messages), chain(first_messages, messages)
    if resolver.has_sides and not source.options.reply_as:
        source.add_fact("only agents' turns are replies")
    for split, split_messages in groupby(messages, key=lambda message: message.split):
        builder = _TurnBuilder(source, resolver)
        for index, turns in enumerate(partition_turns(builder.build_turns(split_messages))):
            yield Conversation(turns, split, frozenset(builder.names), builder.customer, index > 0)


def convert_texts(texts: Iterable[str], split: str | None, source: CorpusFile) -> Iterator[Conversation]:
    """Converts the texts of one dialogue whose speakers alternate. Every turn but the first is a reply."""
    turns = (Turn(source.clean_text(text, index > 0), None, index > 0) for index, text in enumerate(texts))
    return (Conversation(part, split, is_continuation=index > 0) for index, part in enumerate(partition_turns(turns)))


def convert_pairs(pairs: Iterable[Pair], source: CorpusFile, has_roles: bool = False) -> Iterator[Conversation]:
    """Converts bare pairs of stripped texts into conversations of two turns.

    If `has_roles`, the queries are a user's and the replies an assistant's. Otherwise a pair whose query is the
    previous reply continues that conversation, unless it repeats the previous pair.
    """
    query_role, reply_role = ("user", "assistant") if has_roles else (None, None)
    # This loop runs for millions of rows, and `tuple.__new__` takes half the time of a NamedTuple's constructor.
    create, no_names = tuple.__new__, frozenset[str]()
    turns: list[Turn] = []
    last_query = last_reply = last_split = None
    is_continuation = False
    for batch in batched(pairs, _PAIR_BATCH_SIZE, strict=False):
        queries, replies, _ = zip(*batch, strict=True)
        noisy_texts = _find_noisy_texts(queries + replies)
        clean_replies = [reply for reply in replies if reply and reply not in noisy_texts]
        word_count = "".join(clean_replies).count(" ") + len(clean_replies)
        source.report.raw_reply_word_count += word_count
        source.report.reply_word_count += word_count
        for query, reply, split in batch:
            is_chained = (
                query == last_reply and split == last_split and not has_roles and (query, reply) != (last_query, query)
            )
            if not is_chained or len(turns) == MAX_TURN_COUNT:
                if turns:
                    yield create(Conversation, (turns, last_split, no_names, None, is_continuation, ()))
                if is_continuation := is_chained:
                    turns = convert_to_context(turns)
                else:
                    text = source.clean_text(query) if query in noisy_texts else query
                    turns = [create(Turn, (text, query_role, False))]
            text = source.clean_text(reply, is_reply=True) if reply in noisy_texts else reply
            turns.append(create(Turn, (text, reply_role, True)))
            last_query, last_reply, last_split = query, reply, split
    if turns:
        yield Conversation(turns, last_split, is_continuation=is_continuation)


def convert_pair_group(
    pairs: Iterable[Pair],
    source: CorpusFile,
    has_roles: bool,
    names: Iterable[str],
    conversation: str = "",
    customer: str = "",
) -> Iterator[Conversation]:
    """Converts consecutive pairs that have the same names and ids. If they have a conversation id, they are joined."""
    speakers, parts = frozenset(names), convert_pairs(pairs, source, has_roles)
    for part in _concatenate_conversations(parts) if conversation else parts:
        yield part._replace(speakers=speakers, customer=customer or None)


def convert_references(
    context: list[Turn], replies: list[str], split: str | None, source: CorpusFile
) -> Iterator[Conversation]:
    """Converts a test row: the turns so far, not yet cleaned, and the alternative replies that could follow them."""
    if context and replies:
        turns = [Turn(source.clean_text(turn.text), turn.role) for turn in context[1 - MAX_TURN_COUNT :]]
        first, *alternatives = (source.clean_text(reply, True) for reply in replies)
        reply = Turn(first, "assistant" if turns[-1].role else None, True)
        yield Conversation([*turns, reply], split, alternatives=tuple(alternatives))


class _TurnBuilder:
    """Merges one conversation's messages into turns, and collects its personal names and its customer."""

    def __init__(self, source: CorpusFile, resolver: SideResolver) -> None:
        self._source, self._resolver = source, resolver
        self.names: set[str] = set()
        self.customer: str | None = None

    def build_turns(self, messages: Iterable[Message]) -> Iterator[Turn]:
        report = self._source.report
        earlier_roles: set[Role | None] = set()
        previous_author = None
        for (side, _, skip_reason), group in groupby(self._clean_messages(messages), key=self._get_turn_key):
            role = _ROLE_BY_SIDE.get(side)
            items = list(islice(group, _MAX_MESSAGES_PER_TURN))
            if excess_count := sum(1 for _ in group):  # noqa: B031
                report.removed[f"messages after the first {_MAX_MESSAGES_PER_TURN} of a turn"] += excess_count
            text, author = " ".join(filter(None, (text for _, text in items))), _get_author(items[0][0])
            is_answer = author != previous_author and bool(earlier_roles - {role} if role else earlier_roles)
            is_reply = is_answer and skip_reason is None
            if is_reply:
                report.raw_reply_word_count += sum(len(message.text.split()) for message, _ in items)
                report.reply_word_count += len(text.split())
            elif is_answer and skip_reason and not items[-1][0].is_context:
                report.skipped[skip_reason] += 1
            yield Turn(text, role, is_reply)
            earlier_roles.add(role)
            previous_author = _get_author(items[-1][0])

    def _clean_messages(self, messages: Iterable[Message]) -> Iterator[tuple[Message, str]]:
        """Yields each message with its cleaned text. An empty one is kept only as an anonymous turn."""
        for message in messages:
            self._record_author(message)
            text = self._source.clean_text(message.text)
            if text or not (message.speaker or message.speaker_id or message.role):
                yield message, text
            else:
                self._source.report.removed["messages without text"] += 1

    def _record_author(self, message: Message) -> None:
        self.names.update(filter(is_personal_name, (message.speaker, *message.names)))
        labels = self._source.report.labels
        if len(labels) < _MAX_LABEL_COUNT:
            labels.update(filter(None, (message.speaker or message.speaker_id, message.role)))
        if message.customer:
            self.customer = message.customer
        elif self.customer is None and self._resolver.get_side(message) == "user":
            identifier = message.speaker_id or message.speaker
            self.customer = identifier if is_personal_name(identifier) or identifier.isdecimal() else None

    def _get_turn_key(self, item: tuple[Message, str]) -> tuple[Side | None, object, str | None]:
        """Returns what the messages of one turn share: the side, the author if there is no side, and a skip reason."""
        message, _ = item
        side = self._resolver.get_side(message)
        return side, None if side else _get_author(message), self._get_skip_reason(message, side)

    def _get_skip_reason(self, message: Message, side: Side | None) -> str | None:
        """Returns why the message cannot be a reply, or None if it can."""
        if reply_as := self._source.options.reply_as:
            matches = match_reply_as(reply_as, message, side)
            self._source.report.matched_labels.update(matches)
            if not matches:
                return "reply by someone outside --reply-as"
        elif side == "bot" or (self._resolver.has_sides and side != "assistant"):
            return _SKIP_REASONS[side]
        return "context" if message.is_context else None


def _concatenate_conversations(conversations: Iterable[Conversation]) -> Iterator[Conversation]:
    for split, group in groupby(conversations, key=lambda conversation: conversation.split):
        turns = chain.from_iterable(
            dropwhile(lambda turn: not turn.is_reply, part.turns) if part.is_continuation else part.turns
            for part in group
        )
        for index, part_turns in enumerate(partition_turns(turns)):
            yield Conversation(part_turns, split, is_continuation=index > 0)


def _find_noisy_texts(texts: Sequence[str]) -> set[str]:
    """Returns the texts that cleaning may change. Searching them joined is several times faster than one by one."""
    noisy_texts = set(filterfalse(str.isascii, texts))
    joined = "\0".join(filter(str.isascii, texts)) + "\0"
    for marker in NOISE_MARKERS:
        end = 0
        while (index := joined.find(marker, end)) >= 0:
            end = joined.find("\0", index)
            noisy_texts.add(joined[joined.rfind("\0", 0, index) + 1 : end])
    return noisy_texts


def _get_author(message: Message) -> object:
    """Returns a value that is equal for one author's messages. Anonymous messages never have equal authors."""
    labels = normalize_label(message.speaker_id or message.speaker), normalize_label(message.role)
    return labels if any(labels) else object()
