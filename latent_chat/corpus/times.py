"""Parses the times in a chat log into numbers to sort by."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

from dateutil import parser

_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)(?!\d)")
_CLOCK_TIME = re.compile(r"(?:[上下]午)?\s*\d\d?(?::\d\d){1,2}(?:[.,]\d+)?\s*(?:[ap]\.?m\.?)?", re.IGNORECASE)
_DOTTED_CLOCK = re.compile(r"^\d\d?(?:\.\d\d){1,2}")
_CHINESE_DATE_UNITS = str.maketrans("年月日", "-- ")
_CHINESE_MERIDIEMS = {"上午": "AM", "下午": "PM"}
_DEFAULT_DATE = datetime(2000, 1, 1)


def parse_time(text: str) -> tuple[float | None, float | None]:
    """Returns the time in seconds if the month is first and if the day is first, each None if that is invalid.

    The two differ only for dates such as 01/02/2024. A number, such as a Unix time, a spreadsheet's serial date or
    a turn's index, is returned as it is.
    """
    with suppress(ValueError):
        if math.isfinite(number := float(text.replace(",", "."))):
            return number, number
    if match := _DAY_AND_MONTH.search(text):
        first, second, year = map(int, match.groups())
        year += 2000 if year < 100 else 0
        clock_text = _DOTTED_CLOCK.sub(lambda clock: clock[0].replace(".", ":"), text[match.end() :].lstrip("T, "))
        clock = _parse_seconds(f"1970-01-01 {text[: match.start()]} {clock_text}")
        return _add_date(year, first, second, clock), _add_date(year, second, first, clock)
    seconds = _parse_seconds(text)
    return seconds, seconds


def is_clock_time(text: str) -> bool:
    """Returns whether `text` is a time of day without a date."""
    return bool(_CLOCK_TIME.fullmatch(text))


def _add_date(year: int, month: int, day: int, clock: float | None) -> float | None:
    try:
        return None if clock is None else datetime(year, month, day, tzinfo=UTC).timestamp() + clock
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def _parse_seconds(text: str) -> float | None:
    try:
        parsed = _parse_datetime(text[:100])
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        return None


def _parse_datetime(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = re.sub(r"(上午|下午)\s*([\d:]+)", lambda match: f" {match[2]} {_CHINESE_MERIDIEMS[match[1]]}", text)
    return parser.parse(
        text.translate(_CHINESE_DATE_UNITS), default=_DEFAULT_DATE, tzinfos=lambda _, offset: offset or 0
    )
