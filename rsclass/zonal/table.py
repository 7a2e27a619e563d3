"""The result of `rsclass areas`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rsclass.maps.summary import format_hectares
from rsclass.util.html_table import render_table

_MAX_DISPLAYED_ROWS = 200


class AreaRow(NamedTuple):
    """The extent of one class, or of unmapped ground, in one zone."""

    zone: str
    value: int | None  # None for unmapped ground
    name: str
    cover: str
    pixels: int
    area_ha: float | None  # None without a CRS
    percent: float  # of the zone, including its unmapped ground


@dataclass(frozen=True)
class AreaTable:
    """The area of each class in each zone.

    Attributes
    ----------
    rows : sequence of named tuples
        `zone`, `value`, `name`, `cover`, `pixels`, `area_ha` and `percent`, as in the CSV.
        `pandas.DataFrame(table.rows)` converts them.
    path : Path or None
        The CSV that was written.
    """

    rows: Sequence[AreaRow]
    path: Path | None = None

    def __iter__(self) -> Iterator[AreaRow]:
        return iter(self.rows)

    def __repr__(self) -> str:
        return f"<AreaTable of {len(self.rows):,} rows>"

    def to_records(self) -> list[dict[str, Any]]:
        return [row._asdict() for row in self.rows]

    def to_json(self) -> dict[str, Any]:
        """Return the output of --json."""
        return {"areas": self.to_records(), "file": self.path and str(self.path)}

    def format_rows(self, is_complete: bool = False) -> tuple[list[str], list[list[str]], str]:
        """Return a header, the first rows or all as text, and a footnote about omitted rows."""
        has_areas = self.rows[0].area_ha is not None
        rows = [
            [
                row.zone,
                "" if row.value is None else str(row.value),
                row.name,
                f"{row.pixels:,}",
                *([] if row.area_ha is None else [format_hectares(row.area_ha)]),
                "<0.1" if 0 < row.percent < 0.05 else f"{row.percent:.1f}",
            ]
            for row in islice(self.rows, None if is_complete else _MAX_DISPLAYED_ROWS)
        ]
        footnote = f"The first {len(rows)} of {len(self.rows):,} rows."
        header = ["Zone", "Value", "Class", "Pixels", *["Hectares"] * has_areas, "%"]
        return header, rows, footnote if len(rows) < len(self.rows) else ""

    def _repr_html_(self) -> str:
        return render_table("Areas", *self.format_rows(), left_aligned=(0, 2))
