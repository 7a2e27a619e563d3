"""The value of --dates."""

import calendar
import datetime
import re
from typing import NamedTuple

_PARTIAL_DATE = re.compile(r"(\d{4})(?:(?:-(\d\d?)(?:-(\d\d?))?)|(\d\d)(\d\d))?(?:T[\d:.+Z-]+)?")


class DateRange(NamedTuple):
    """An inclusive range of dates as YYYY-MM-DD. None is an open end."""

    start: str | None
    end: str | None

    def includes(self, date: str) -> bool:
        return (self.start or date) <= date <= (self.end or date)


def parse_date_range(text: str) -> DateRange:
    """Parse START/END, or one period. Raise ValueError if it is invalid or empty.

    Each end is a year, a month or a day in ISO 8601. An empty end, or "..", is open.
    """
    first, separator, last = (part.strip() for part in text.partition("/"))
    start, end = _parse_period(first).start, _parse_period(last if separator else first).end
    if not (start or end) or (start and end and start > end):
        raise ValueError(f"{text!r} is not a range of dates")
    return DateRange(start, end)


def _parse_period(text: str) -> DateRange:
    if text in ("", ".."):
        return DateRange(None, None)
    if not (match := _PARTIAL_DATE.fullmatch(text)):
        raise ValueError(f"{text!r} is not an ISO 8601 date")
    year, *month_and_day = (int(field) for field in match.groups() if field)
    start = datetime.date(year, *(*month_and_day, 1, 1)[:2])
    month = start.month if month_and_day else 12
    day = start.day if len(month_and_day) == 2 else calendar.monthrange(year, month)[1]
    return DateRange(start.isoformat(), datetime.date(year, month, day).isoformat())
