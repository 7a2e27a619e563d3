"""Parse angles such as 45.15 N, W15°00.6' and 45°09'10.1"S."""

import re
from typing import NamedTuple

_NUMBER = r"\d+(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"(?P<prefix>[NSEW])?\s*(?P<sign>[-+−])?(?P<degrees>{_NUMBER})"
    rf"(?:(?:\s*(?:[°º˚:]|deg|d)\s*|\s+)(?P<minutes>{_NUMBER})"
    rf"(?:(?:\s*['′’:m]\s*|\s+)(?P<seconds>{_NUMBER})\s*(?:[\"″”]|['′’]{{2}}|(?<=\d)(?-i:s)(?=\s*[NSEW]))?"
    r"|\s*['′’m]?)|\s*(?:[°º˚]|deg)?)\s*(?P<suffix>[NSEW])?",
    re.IGNORECASE,
)
_MAX_PAIR_LENGTH = 80


class Angle(NamedTuple):
    degrees: float  # negative in the south and the west
    hemisphere: str  # "N", "S", "E", "W", or "" if the text has none

    @property
    def is_latitude(self) -> bool:
        return self.hemisphere in ("N", "S")

    @property
    def is_longitude(self) -> bool:
        return self.hemisphere in ("E", "W")


def parse_angle(text: str) -> Angle | None:
    """Return the angle in `text`, or None if it is not exactly one valid angle."""
    match = _ANGLE.fullmatch(" ".join(text.split()))
    if not match or (match["prefix"] and match["suffix"]):
        return None
    parts = [
        float(part.replace(",", "."))
        for part in match.group("degrees", "minutes", "seconds")
        if part
    ]
    hemisphere = (match["prefix"] or match["suffix"] or "").upper()
    has_minus = match["sign"] in ("-", "−")
    is_valid = (
        all(part.is_integer() for part in parts[:-1])
        and parts[0] <= 360
        and all(part <= 60 for part in parts[1:])
        and not (has_minus and hemisphere in ("N", "E"))
    )
    if not is_valid:
        return None
    degrees = sum(part / 60**power for power, part in enumerate(parts))
    return Angle(-degrees if has_minus or hemisphere in ("S", "W") else degrees, hemisphere)


def parse_angle_pair(text: str) -> tuple[Angle, Angle] | None:
    """Return the two angles in `text`, or None unless they are the only way to split it."""
    if len(text) > _MAX_PAIR_LENGTH:
        return None
    # A comma followed by a space separates more strongly than either does alone.
    for separator in (r"\s*[;/]\s*|,\s+", r",|\s+|(?<=[NS])"):
        pairs = set()
        for match in re.finditer(separator, text):
            first, second = parse_angle(text[: match.start()]), parse_angle(text[match.end() :])
            if first and second and bool(first.hemisphere) == bool(second.hemisphere):
                pairs.add((first, second))
        if len(pairs) == 1:
            return pairs.pop()
    return None
