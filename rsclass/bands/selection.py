"""Select the bands to cluster."""

import re
from collections import Counter

from rsclass.bands.band import ROLE_SUBSTITUTES, Band
from rsclass.bands.names import parse_role
from rsclass.bands.sensors import parse_band_key
from rsclass.errors import SceneError
from rsclass.options import ReadOptions

_MAX_LISTED_BANDS = 16


def select_bands(source: str, bands: tuple[Band, ...], options: ReadOptions) -> tuple[Band, ...]:
    """Return the bands that --bands selects, or the default bands without that option."""
    if options.bands is None:
        return (
            tuple(band for band in bands if not band.exclusion_reason)
            or tuple(band for band in bands if not band.is_auxiliary)
            or tuple(band for band in bands if band.role != "quality")
            or bands
        )
    selected = [
        band
        for selector in options.bands
        for band in _find_bands(source, bands, str(selector).strip())
    ]
    for band, count in Counter(selected).items():
        if count > 1:
            raise SceneError(f"{source}: --bands selects {band.name} {count} times; expected once.")
    return tuple(selected)


def _find_bands(source: str, bands: tuple[Band, ...], selector: str) -> tuple[Band, ...]:
    """Return the bands for a name, a number, a range such as 2-7, a band key or a role."""
    for band in bands:
        if band.name.lower() == selector.lower():
            return (band,)
    if match := re.fullmatch(r"(-?\d{1,9})(?:-(\d{1,9}))?", selector):
        first, last = int(match[1]), int(match[2] or match[1])
        if 1 <= last < first <= len(bands):
            numbers = ",".join(map(str, range(first, last - 1, -1)))
            raise SceneError(
                f"{source}: --bands {selector} is a descending range. "
                f"Use {last}-{first} or {numbers}."
            )
        if not 1 <= first <= last <= len(bands):
            raise SceneError(f"{source}: --bands includes {selector}; expected 1 to {len(bands)}.")
        return bands[first - 1 : last]
    role, key = parse_role(selector), parse_band_key(selector)
    substitute = ROLE_SUBSTITUTES.get(role or "")
    matches = (
        [band for band in bands if key and band.is_named and parse_band_key(band.name) == key]
        or [band for band in bands if key and band.key == key]
        or [band for band in bands if role and band.role == role]
        or [band for band in bands if substitute and band.role == substitute]
    )
    if not matches:
        labels = ", ".join(band.label for band in bands[:_MAX_LISTED_BANDS])
        ellipsis = ", ..." if len(bands) > _MAX_LISTED_BANDS else ""
        raise SceneError(
            f"{source}: --bands includes '{selector}'; expected a number or one of "
            f"{labels}{ellipsis}. To name the bands, use --band-names or --sensor."
        )
    return (matches[0],)
