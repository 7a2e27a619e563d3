"""The result of a change map: the source of its legend, matrix, figure and JSON."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.io.tables import write_table
from rsclass.maps.statistics import Extent, LegendRow, round_hectares
from rsclass.maps.summary import (
    UNMAPPED_COLOR_FOOTNOTE,
    Caption,
    MapSummary,
    describe_naming,
    format_extent,
)
from rsclass.maps.transitions import Transitions


@dataclass(frozen=True, eq=False)
class ChangeSummary(MapSummary):
    """The result of comparing two dates. `rows` are transitions; `model` is the second date's."""

    transitions: Transitions
    names: tuple[str, str]  # of the scenes before and after
    dates: tuple[str | None, str | None]
    threshold: float  # of the change magnitude
    notes: tuple[str, ...] = ()  # how the dates were aligned, and whether their seasons differ

    @property
    def changed_rows(self) -> list[LegendRow]:
        """The rows of the changes that occur, from the largest to the smallest."""
        rows = (r for r in self.rows if r.pixels and self.transitions.is_change(r.entry.value))
        return sorted(rows, key=lambda row: -(row.hectares or row.pixels))

    @property
    def changed(self) -> Extent:
        """The ground whose class has changed."""
        rows = self.changed_rows
        hectares = sum(row.hectares or 0.0 for row in rows)
        return Extent(
            sum(row.pixels for row in rows), None if self.mapped.hectares is None else hectares
        )

    @property
    def changed_percent(self) -> float:
        """The percentage of the pixels observed on both dates whose class has changed."""
        return 100 * self.changed.pixels / (self.mapped.pixels or 1)

    @property
    def matrix(self) -> np.ndarray:
        """Hectares, or pixels without a CRS, from (rows) and to each of `transitions.classes`."""
        amounts = [
            r.pixels if r.hectares is None else round_hectares(r.hectares) for r in self.rows
        ]
        return np.array(amounts).reshape(len(self.transitions.classes), -1)

    @property
    def labels(self) -> list[str]:
        """The name and date of each scene."""
        return [
            f"{name}, {date}" if date and date not in name else name
            for name, date in zip(self.names, self.dates)
        ]

    def describe_change(self) -> str:
        return (
            f"{format_extent(self.changed)} changed ({self.changed_percent:.1f}% of the ground "
            f"observed on both dates), at a magnitude over {self.threshold:g}."
        )

    def build_caption(self) -> Caption:
        footnotes = [
            f"Ground: {self.describe_ground()}. Unchanged ground is pale.{UNMAPPED_COLOR_FOOTNOTE}",
            " ".join([*self.notes, *(f"{step}." for step in self.history)]),
            describe_naming(self.transitions.legend),
        ]
        before, after = self.dates if all(self.dates) else self.names
        title = self.title or f"Change from {before} to {after}"
        return Caption(title, self.describe_change(), footnotes)

    def to_records(self) -> list[dict[str, Any]]:
        records = []
        for record in super().to_records():
            before, after = self.transitions.pairs[record["value"]]
            columns = {key: value for key, value in record.items() if not key.startswith("mean_")}
            records.append(columns | {"before": before.name, "after": after.name})
        return records

    def to_json(self) -> dict[str, Any]:
        document = super().to_json()
        before, after = ({"scene": n, "date": d} for n, d in zip(self.names, self.dates))
        return {
            "before": before,
            "after": after,
            "threshold": self.threshold,
            "changed": {**self.changed.to_json(), "percent": round(self.changed_percent, 3)},
            "matrix": {
                "classes": [entry.name for entry in self.transitions.classes],
                "unit": self.amount_heading.lower(),
                "values": self.matrix.tolist(),
            },
            "notes": list(self.notes),
            **{key: document[key] for key in ("width", "height", "classes", "ground", "history")},
            "files": document["files"],
        }

    def write_matrix(self, path: Path) -> None:
        """Write a row for each class before, and a column for each class after."""
        names = [entry.name for entry in self.transitions.classes]
        header = [f"{self.amount_heading} from (row) to (column)", *names]
        write_table(path, header, ([n, *row] for n, row in zip(names, self.matrix.tolist())))
