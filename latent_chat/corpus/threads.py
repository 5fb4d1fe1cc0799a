"""Follows the links from messages to their parents in the `ordered_log` view of `chat_log`."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from latent_chat.corpus.conversation import CONTEXT_TURN_COUNT
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.speakers import Message


def link_messages(database: sqlite3.Connection, source: CorpusFile) -> None:
    """Creates the table `links` of each message's `row_id` and its parent's, which is NULL for a root.

    A message with the parent None follows the previous one of its conversation. So does one with an empty parent in a
    chat, where under half of the messages have parents. Ids that repeat are looked up within the conversation.
    """
    database.execute("CREATE INDEX log_ids ON log (id, conversation)")
    has_unique_ids, is_chat = database.execute("""
        SELECT count(DISTINCT nullif(id, '')) = total(id != ''),
               2 * total(parent != '') < count(*) AND count(DISTINCT conversation) > total(conversation = '')
        FROM log""").fetchone()
    scope = "" if has_unique_ids else "AND candidate.conversation = message.conversation"
    # Without the types, SQLite cannot use the index for the join in `walk_threads`, which becomes quadratic.
    database.execute("CREATE TABLE links (row_id INTEGER, is_child, rank, parent_row_id INTEGER)")
    database.execute(f"""
        INSERT INTO links
        SELECT row_id, parent != '' AS is_child, row_number() OVER (ORDER BY start_time, tie_breaker) AS rank,
            CASE WHEN parent != ''
                THEN (SELECT rowid FROM log AS candidate WHERE candidate.id = message.parent {scope} LIMIT 1)
            WHEN parent IS NULL OR {is_chat}
                THEN lag(row_id) OVER (PARTITION BY conversation ORDER BY time, tie_breaker)
            END AS parent_row_id
        FROM ordered_log AS message""")
    database.execute("UPDATE links SET parent_row_id = NULL, is_child = FALSE WHERE parent_row_id = row_id")
    database.execute("CREATE INDEX link_parents ON links (parent_row_id)")
    (orphan_count,) = database.execute("SELECT count(*) FROM links WHERE is_child AND parent_row_id IS NULL").fetchone()
    (isolated_count,) = database.execute("""
        SELECT count(*) FROM links AS message WHERE parent_row_id IS NULL AND is_child IS NOT TRUE
            AND NOT EXISTS (SELECT 1 FROM links WHERE parent_row_id = message.row_id)""").fetchone()
    if isolated_count:
        source.report.removed["messages with neither a parent nor an answer"] += isolated_count
    if orphan_count:
        source.report.skipped["reply to a message that is not in the file"] += orphan_count


def walk_threads(database: sqlite3.Connection, columns: str, source: CorpusFile) -> Iterator[Iterator[Any]]:
    """Yields for each thread its rows in depth-first order. A row is the depth followed by `columns`."""
    # CROSS JOIN fixes the order of the loops, so the rows keep the order of the recursion's priority queue.
    rows = database.execute(f"""
        WITH RECURSIVE walk (root, depth, rank, row_id) AS (
            SELECT row_id, 0, rank, row_id FROM links WHERE parent_row_id IS NULL
            UNION ALL
            SELECT root, depth + 1, links.rank, links.row_id FROM walk JOIN links ON parent_row_id = walk.row_id
            ORDER BY 2 DESC, 3
        )
        SELECT root, depth, {columns} FROM walk CROSS JOIN log ON log.rowid = walk.row_id""")
    (unvisited_count,) = database.execute("SELECT count(*) FROM links").fetchone()

    def visit_row(row: tuple[Any, ...]) -> tuple[Any, ...]:
        nonlocal unvisited_count
        unvisited_count -= 1
        return row[1:]

    for _, thread in groupby(rows, key=itemgetter(0)):
        yield map(visit_row, thread)
    if unvisited_count:
        source.report.removed["messages whose parents form a cycle"] += unvisited_count


def split_branches(thread: Iterable[tuple[int, Message]]) -> Iterator[list[Message]]:
    """Splits (depth, message) items in depth-first order into paths, each from a fork to a leaf.

    A path starts with the last messages above its fork, marked as context, so each message is new in only one path.
    """
    ancestors: list[Message] = []
    branch: list[Message] = []
    for depth, message in thread:
        if depth < len(ancestors):
            yield branch
            del ancestors[depth:]
            branch = [ancestor._replace(is_context=True) for ancestor in ancestors[-CONTEXT_TURN_COUNT:]]
        ancestors.append(message)
        branch.append(message)
    yield branch
