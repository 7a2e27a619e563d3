"""The categories of unmapped ground, which the report draws and lists below the classes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rsclass.maps.statistics import Extent
from rsclass.maps.summary import format_hectares
from rsclass.scene import Status

GAP_OFFSET = 256  # added to a gap code, so that it differs from every class value


class _Gap(NamedTuple):
    code: int  # 0 is ground outside the grid or the AOI
    name: str
    statuses: tuple[Status, ...]
    color: str = "#ffffff"
    hatch: Mapping[str, Any] | None = None  # no class is hatched


_GAPS = {
    "cloud": _Gap(
        2, "Cloud or shadow", (Status.CLOUD,), "#e3e7ec", {"color": "#98a2ae", "slope": -1}
    ),
    "masked": _Gap(3, "Masked", (Status.MASKED,), "#f3ecdc", {"color": "#a3967a", "slope": 1}),
    "nodata": _Gap(1, "No data", (Status.NODATA, Status.INCOMPLETE)),
}
_UNKNOWN_GAP = _Gap(0, "Not mapped", ())


def encode_gaps(statuses: np.ndarray) -> np.ndarray:
    """Return the uint8 gap code of each Status."""
    codes = np.zeros(len(Status), np.uint8)
    for gap in _GAPS.values():
        codes[list(gap.statuses)] = gap.code
    return codes.take(statuses)


def list_gap_rows(ground: Mapping[str, Extent], has_gap_codes: bool) -> list[dict[str, Any]]:
    """Return the legend rows. Without gap codes, the page cannot tell the categories apart."""
    extents = {name: ground[name] for name in _GAPS if name in ground and ground[name].pixels}
    if has_gap_codes:
        return [_build_row(_GAPS[name], [extent]) for name, extent in extents.items()]
    return [_build_row(_UNKNOWN_GAP, list(extents.values()))] if extents else []


def _build_row(gap: _Gap, extents: list[Extent]) -> dict[str, Any]:
    hectares = sum(extent.hectares or 0 for extent in extents)
    pixel_count = sum(extent.pixels for extent in extents)
    return {
        "value": GAP_OFFSET + gap.code,
        "name": gap.name,
        "color": gap.color,
        "hatch": gap.hatch,
        "amountText": format_hectares(hectares) if hectares else f"{pixel_count:,}",
    }
