"""Find the date of acquisition in a file name or a metadata value."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress

from rsclass.errors import OutsideDatesError, SceneError
from rsclass.options import ReadOptions

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(f'{name}|{name[:3]}' for name in _MONTH_NAMES)}|sept)"
_SEPARATOR = r"[-_. ,]{0,2}"
_OPTIONAL_TIME = r"(?:[0-2]\d[0-5]\d(?:[0-5]\d)?)?"
_ORDINAL = rf"{_YEAR}(?P<day_of_year>\d\d\d)"

# From the least to the most ambiguous. None matches within a longer number.
_PATTERNS = tuple(
    rf"(?<!\d)(?:{pattern})(?!\d)"
    for pattern in (
        rf"{_YEAR}(?P<s>[-_./ ]?)(?P<month>\d\d)(?P=s)(?P<day>\d\d){_OPTIONAL_TIME}",
        rf"{_YEAR}(?P<s>[-./])(?P<month>\d\d?)(?P=s)(?P<day>\d\d?)",
        rf"(?<![a-z]){_MONTH}{_SEPARATOR}{_DAY}[-_. ,]{{1,2}}{_YEAR}",
        rf"(?<![a-z]){_DAY}{_SEPARATOR}{_MONTH}{_SEPARATOR}{_YEAR}",
        rf"{_YEAR}{_SEPARATOR}{_MONTH}{_SEPARATOR}{_DAY}",
        rf"(?<![a-z])(?:a|doy_?|l[cemot]\d{{7}}){_ORDINAL}",  # MODIS, AppEEARS, Landsat scene ID
        rf"{_ORDINAL}t\d{{6}}",  # HLS
        rf"{_YEAR}[-_.]?doy[-_]?(?P<day_of_year>\d{{1,3}})",
        rf"(?P<short_year>\d\d){_MONTH}(?P<day>\d\d)\d{{6}}",  # Maxar
        rf"(?<![a-z])(?P<first>\d\d)(?P<s>[-_.])(?P<second>\d\d)(?P=s){_YEAR}",
    )
)


def find_date(text: object) -> str | None:
    """Return the first date in `text` as YYYY-MM-DD, or None if it has no unambiguous date.

    03-04-2020 is ambiguous. A date in the future is another number, such as a tile's offset.
    """
    return next(_iter_dates(str(text)), None)


def parse_ordinal_date(text: str) -> str | None:
    """Convert a year and a day of the year, such as 2020050, to YYYY-MM-DD."""
    return find_date(f"doy{text}")


def validate_date(source: str, date: str | None, options: ReadOptions) -> None:
    """Raise OutsideDatesError if --dates excludes `date`, and SceneError if it is unknown."""
    if (date_range := options.date_range) is None:
        return
    if date is None:
        raise SceneError(
            f"{source}: it has no date, which --dates requires. Add one to its name, "
            "as in scene_2023-06-15.tif."
        )
    if not date_range.includes(date):
        raise OutsideDatesError(f"{source}: its date, {date}, is not in --dates {options.dates}.")


def _iter_dates(text: str) -> Iterator[str]:
    if not re.search(r"\d{4}", text):  # avoids compiling the patterns
        return
    latest = datetime.date.today() + datetime.timedelta(days=2)
    for pattern in _PATTERNS:
        for match in re.finditer(pattern, text, re.IGNORECASE):
            with suppress(ValueError):
                if (date := _create_date(match.groupdict())) <= latest:
                    yield date.isoformat()


def _create_date(fields: dict[str, str]) -> datetime.date:
    """Convert the groups of a match. Raise ValueError if they are invalid or ambiguous."""
    year = int(fields.get("year") or f"20{fields['short_year']}")
    if "day_of_year" in fields:
        date = datetime.date(year, 1, 1) + datetime.timedelta(int(fields["day_of_year"]) - 1)
        if date.year != year:
            raise ValueError(f"day {fields['day_of_year']} is not in {year}")
        return date
    if "first" in fields:
        month, day = sorted((int(fields["first"]), int(fields["second"])))
        if month < day <= 12:
            raise ValueError("the order of the day and the month is ambiguous")
        return datetime.date(year, month, day)
    return datetime.date(year, _parse_month(fields["month"]), int(fields["day"]))


def _parse_month(text: str) -> int:
    if text.isdecimal():
        return int(text)
    return [name[:3] for name in _MONTH_NAMES].index(text[:3].lower()) + 1
