"""Determines the order of the messages in the `log` table of `chat_log`."""

import sqlite3

from latent_chat.corpus.corpus_file import CorpusFile

_DAY = 24 * 3600
_MAX_DISORDER = 3 * 3600  # A clock time that is further than this behind the previous row's is on the next day.


def create_ordered_view(database: sqlite3.Connection, source: CorpusFile) -> None:
    """Creates the view `ordered_log`: `log` with `row_id`, and with `time` and `tie_breaker` to sort messages by.

    `start_time` orders whole conversations. It is `time`, unless the times have no dates.
    """
    time_column = _choose_time_column(database, source)
    has_dates = _check_dates(database, source)
    direction = _detect_direction(database, time_column, has_dates, source) if time_column else 1
    time = time_column or "NULL"
    if not has_dates:
        _add_day_offsets(database, direction, source)
    database.execute(f"""
        CREATE VIEW ordered_log AS
        SELECT *, rowid AS row_id, {time} AS time, {time if has_dates else "NULL"} AS start_time,
               {direction} * rowid AS tie_breaker
        FROM log""")


def _choose_time_column(database: sqlite3.Connection, source: CorpusFile) -> str | None:
    """Returns "month_first" or "day_first", whichever fits all dates, or None if the log has no times."""
    untimed_line, day_first_line, month_first_line, ambiguous_count, timed_count = database.execute("""
        SELECT min(line) FILTER (WHERE coalesce(month_first, day_first) IS NULL),
               min(line) FILTER (WHERE month_first IS NULL AND day_first NOTNULL),
               min(line) FILTER (WHERE day_first IS NULL AND month_first NOTNULL),
               total(month_first != day_first), count(coalesce(month_first, day_first))
        FROM log""").fetchone()
    if not timed_count:
        source.add_fact("no times, so in the file's order")
        return None
    if untimed_line is not None:
        _skip_untimed_rows(database, source)
    if day_first_line and month_first_line:
        cause = f"the date has its day first, but not in {source.unit} {month_first_line}; write dates as 2024-01-31"
        raise source.build_error(day_first_line, cause)
    if ambiguous_count and not day_first_line and not month_first_line:
        (line,) = database.execute("""
            SELECT min(line) FROM (
                SELECT line, day_first < lag(day_first) OVER (PARTITION BY conversation ORDER BY month_first) AS differs
                FROM log
            ) WHERE differs""").fetchone()
        if line:
            cause = "the order depends on whether the day or the month is first"
            raise source.build_error(line, f"{cause}; write dates as 2024-01-31")
    return "day_first" if day_first_line else "month_first"


def _skip_untimed_rows(database: sqlite3.Connection, source: CorpusFile) -> None:
    condition = "coalesce(month_first, day_first) IS NULL"
    for (line,) in database.execute(f"SELECT line FROM log WHERE {condition}"):
        source.skip_malformed_row(line, "this message has no time, while others have one", is_counted=True)
    source.check_malformed_rows()
    database.execute(f"DELETE FROM log WHERE {condition}")


def _check_dates(database: sqlite3.Connection, source: CorpusFile) -> bool:
    """Returns False if all times are clock times, and raises InputError if only some are."""
    clock_line, dated_count = database.execute(
        "SELECT min(line) FILTER (WHERE is_clock_time), total(NOT is_clock_time) FROM log"
    ).fetchone()
    if clock_line is not None and dated_count:
        cause = "this time has no date, while others have one"
        raise source.build_error(
            clock_line, f"{cause}; add the date, or keep the rows' order with --columns time=,date="
        )
    return clock_line is None


def _detect_direction(database: sqlite3.Connection, time_column: str, has_dates: bool, source: CorpusFile) -> int:
    """Returns -1 if time mostly decreases from row to row within conversations, and 1 otherwise."""
    step = f"{time_column} - lag({time_column}) OVER (PARTITION BY conversation ORDER BY rowid)"
    condition = "TRUE"
    if not has_dates:  # The shorter way round the clock, and only where it is short enough to be evidence.
        step, condition = f"({step} + {_DAY * 3 // 2}) % {_DAY} - {_DAY // 2}", f"abs(step) <= {_MAX_DISORDER}"
    forward_count, backward_count, tie_count = database.execute(f"""
        SELECT total(step > 0), total(step < 0), total(step = 0) FROM (SELECT {step} AS step FROM log) WHERE {condition}
        """).fetchone()
    if tie_count:
        source.notes["messages with equal times, ordered by their rows"] += int(tie_count)
    if backward_count <= forward_count:
        return 1
    source.add_fact("newest first")
    return -1


def _add_day_offsets(database: sqlite3.Connection, direction: int, source: CorpusFile) -> None:
    """Adds whole days to clock times, so that none is more than `_MAX_DISORDER` behind the previous row's."""
    changed_rows = database.execute(f"""
        WITH steps AS (
            SELECT rowid AS row_id, conversation, month_first - lag(month_first) OVER own AS step
            FROM log WINDOW own AS (PARTITION BY conversation ORDER BY {direction} * rowid)
        ), offsets AS (
            SELECT row_id, total((step < -{_MAX_DISORDER}) - (step > {_DAY - _MAX_DISORDER})) OVER own AS day_count
            FROM steps WINDOW own AS (PARTITION BY conversation ORDER BY {direction} * row_id)
        )
        UPDATE log SET month_first = month_first + {_DAY} * day_count
        FROM offsets WHERE row_id = log.rowid AND day_count
        RETURNING 1""")
    if count := sum(1 for _ in changed_rows):
        source.notes["clock times taken to be across midnight"] += count
