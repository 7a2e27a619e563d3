"""The result of `rsclass polygons`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rsclass.landcover.legend import MapClass
from rsclass.maps.summary import format_hectares
from rsclass.util.html_table import render_table
from rsclass.util.text import format_count


class PolygonTotals(NamedTuple):
    """The totals of the polygons of one class."""

    entry: MapClass
    polygons: int
    pixels: int
    area_ha: float | None  # None without a CRS


@dataclass(frozen=True, repr=False)
class PolygonSummary:
    """The polygons that were written.

    Attributes
    ----------
    path : Path
        The vector file.
    rows : sequence of named tuples
        The class as `entry`, and its `polygons`, `pixels` and `area_ha`.
    """

    path: Path
    rows: tuple[PolygonTotals, ...]

    def __repr__(self) -> str:
        return f"<PolygonSummary: {self.describe_file()}>"

    @property
    def polygon_count(self) -> int:
        return sum(row.polygons for row in self.rows)

    def describe_file(self) -> str:
        return f"{format_count(self.polygon_count, 'polygon', 'polygons')} in {self.path}"

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {
                "value": entry.value,
                "name": entry.name,
                "cover": entry.cover.label,
                "polygons": polygons,
                "pixels": pixels,
                "area_ha": hectares,
            }
            for entry, polygons, pixels, hectares in self.rows
        ]

    def to_json(self) -> dict[str, Any]:
        """Return the output of --json."""
        return {"classes": self.to_records(), "file": str(self.path)}

    def format_rows(self) -> tuple[list[str], list[list[str]]]:
        """Return a header and the rows as text."""
        return ["Value", "Class", "Polygons", "Pixels", "Hectares"], [
            [
                *(str(entry.value), entry.name, f"{polygons:,}", f"{pixels:,}"),
                "" if hectares is None else format_hectares(hectares),
            ]
            for entry, polygons, pixels, hectares in self.rows
        ]

    def _repr_html_(self) -> str:
        return render_table(self.describe_file(), *self.format_rows(), left_aligned=[1])
