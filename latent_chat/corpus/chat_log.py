"""Sorts a chat log's messages into conversations, in an unnamed temporary database so that memory stays constant."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.log_order import create_ordered_view
from latent_chat.corpus.roles import SideResolver
from latent_chat.corpus.speakers import Message
from latent_chat.corpus.threads import link_messages, split_branches, walk_threads
from latent_chat.corpus.times import is_clock_time, parse_time
from latent_chat.corpus.turns import convert_messages

_ROUNDED_ID = re.compile(r"\d[.,]\d{1,5}E\+\d\d")
_NAME_SEPARATOR = "\0"
_MESSAGE_COLUMNS = "text, speaker, role, split, speaker_id, names, customer, is_context"


def convert_log(messages: Iterable[Message], source: CorpusFile) -> Iterator[Conversation]:
    """Groups messages in any order into conversations, by their parents if they have any and by time otherwise."""
    resolver = SideResolver()
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute(f"""
            CREATE TABLE log (
                conversation, thread, id, parent, line, month_first, day_first, is_clock_time, {_MESSAGE_COLUMNS}
            )""")
        database.executemany(f"INSERT INTO log VALUES ({'?, ' * 15}?)", _build_rows(messages, resolver, source))
        if database.execute("SELECT 1 FROM log").fetchone() is None:
            return
        # "Visitor 12" shows that the other speaker is an agent, but says nothing about other conversations.
        file_resolver = resolver if resolver.is_explicit else None
        _remove_duplicates(database, source)
        has_links = _resolve_parents(database, source)
        _resolve_threads(database)
        create_ordered_view(database, source)
        if has_links:
            yield from _convert_threads(database, file_resolver, source)
            return
        rows = database.execute(f"""
            SELECT conversation, {_MESSAGE_COLUMNS} FROM ordered_log WINDOW own AS (PARTITION BY conversation)
            ORDER BY min(start_time) OVER own, min(tie_breaker) OVER own, time, tie_breaker""")
        for _, conversation_rows in groupby(rows, key=itemgetter(0)):
            yield from convert_messages(map(_restore_message, conversation_rows), source, file_resolver)


def _build_rows(messages: Iterable[Message], resolver: SideResolver, source: CorpusFile) -> Iterator[tuple[Any, ...]]:
    for message in messages:
        for identifier in (message.conversation, message.thread, message.parent):
            if identifier and _ROUNDED_ID.fullmatch(identifier):
                cause = f"a spreadsheet has rounded an id to {identifier}, so conversations would be merged"
                raise source.build_error(message.line, f"{cause}; use the original export, or save that column as text")
        times = parse_time(message.time) if message.time else (None, None)
        if message.time and times == (None, None):
            cause = "the time is not in a known format, such as 2024-01-31 09:30"
            source.skip_malformed_row(message.line, cause, is_counted=True)
            continue
        resolver.observe(message)
        yield (
            *(message.conversation, message.thread, message.id, message.parent, message.line),
            *(*times, is_clock_time(message.time)),
            *(message.text, message.speaker, message.role, message.split, message.speaker_id),
            *(_NAME_SEPARATOR.join(message.names), message.customer, message.is_context),
        )


def _restore_message(row: tuple[Any, ...]) -> Message:
    """Converts a row of a key followed by `_MESSAGE_COLUMNS`."""
    _, text, speaker, role, split, speaker_id, joined_names, customer, is_context = row
    names = tuple(joined_names.split(_NAME_SEPARATOR)) if joined_names else ()
    return Message(
        text, speaker, role, split, speaker_id=speaker_id, names=names, customer=customer, is_context=bool(is_context)
    )


def _remove_duplicates(database: sqlite3.Connection, source: CorpusFile) -> None:
    """Removes the rows that repeat another's id, time and content, as overlapping exports do."""
    has_identity = "id != '' AND coalesce(month_first, day_first) IS NOT NULL"
    duplicate_count = database.execute(f"""
        DELETE FROM log WHERE {has_identity} AND rowid NOT IN (
            SELECT min(rowid) FROM log WHERE {has_identity}
            GROUP BY id, conversation, split, month_first, day_first, speaker, text
        )""").rowcount
    if duplicate_count:
        source.report.removed["repeated rows"] += duplicate_count


def _resolve_parents(database: sqlite3.Connection, source: CorpusFile) -> bool:
    """Returns whether parents link messages. Parents that are never messages are tickets, and become conversations."""
    first_child_line, child_count, conversation_count, id_count, message_count = database.execute("""
        SELECT min(line) FILTER (WHERE parent != ''), total(parent != ''), total(conversation != ''),
               total(id != ''), count(*)
        FROM log""").fetchone()
    if not child_count:
        # Where the format has parents and no conversations, messages without any parent are unrelated.
        return not conversation_count and bool(database.execute("SELECT 1 FROM log WHERE parent = ''").fetchone())
    if database.execute("SELECT 1 FROM log WHERE parent != '' AND parent IN (SELECT id FROM log)").fetchone():
        return True
    if child_count == message_count and not conversation_count:
        database.execute("UPDATE log SET conversation = parent")
        source.add_fact("grouped by parent")
        return False
    if not id_count and not conversation_count:
        cause = "the row has a parent, but no column is known to hold the ids; add 'id=NAME' to --columns"
        raise source.build_error(first_child_line, cause)
    return not conversation_count


def _resolve_threads(database: sqlite3.Connection) -> None:
    """Makes `conversation` unique across splits and threads.

    A message whose id names a thread is that thread's root. Thread ids that never repeat are ignored.
    """
    database.execute("UPDATE log SET thread = id WHERE thread = '' AND id != '' AND id IN (SELECT thread FROM log)")
    (has_threads,) = database.execute("""
        SELECT count(*) > count(DISTINCT thread) OR total(conversation = '') FROM log WHERE thread != ''
        """).fetchone()
    database.execute(
        "UPDATE log SET conversation = json_array(split, conversation, thread) WHERE split NOTNULL OR thread != ''"
        if has_threads
        else "UPDATE log SET conversation = json_array(split, conversation) WHERE split NOTNULL"
    )


def _convert_threads(
    database: sqlite3.Connection, resolver: SideResolver | None, source: CorpusFile
) -> Iterator[Conversation]:
    source.add_fact("threaded by parent")
    link_messages(database, source)
    for thread in walk_threads(database, _MESSAGE_COLUMNS, source):
        is_continuation = False
        for branch in split_branches((row[0], _restore_message(row)) for row in thread):
            for conversation in convert_messages(branch, source, resolver):
                yield conversation._replace(is_continuation=is_continuation)
                is_continuation = True
