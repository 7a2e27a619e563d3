"""The result of a map or a batch: the source of its legend file, figure, table and JSON."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rsclass.geo.grid import Grid
from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend, render_class_table
from rsclass.maps.statistics import (
    Extent,
    LegendRow,
    MapStatistics,
    round_hectares,
    round_significant,
)
from rsclass.model import Model
from rsclass.util.text import format_count

# The categories of a map's ground, which add up to its grid or AOI.
_GROUND_LABELS = {"mapped": "mapped", "cloud": "cloud", "masked": "masked", "nodata": "no data"}
UNMAPPED_COLOR_FOOTNOTE = " Ground left out is white."


class Cleanup(NamedTuple):
    """The post-processing filters that were applied."""

    majority: int | None = None
    min_area: float | None = None  # hectares

    def describe_steps(self) -> tuple[str, ...]:
        majority = self.majority and f"{self.majority} x {self.majority} majority filter"
        sieve = self.min_area and f"Patches under {self.min_area:g} ha absorbed"
        return tuple(step for step in (majority, sieve) if step)


class Caption(NamedTuple):
    """The text of a figure or an HTML table."""

    title: str
    subtitle: str = ""
    footnotes: Sequence[str] = ()


@dataclass(frozen=True)
class Origin:
    """The provenance of a map: its scene, and the edits since labelling."""

    name: str
    grid: Grid
    date: str | None = None
    history: tuple[str, ...] = ()  # a description of each edit


@dataclass(frozen=True, eq=False)
class Summary(ABC):
    """The fields and formats that the results of a map and of a batch have in common."""

    model: Model
    statistics: MapStatistics
    rows: tuple[LegendRow, ...]
    ground: Mapping[str, Extent]  # by category, "mapped" first
    files: Mapping[str, Path]  # by file type: "legend", "model", ...
    cleanup: Cleanup
    title: str | None = field(default=None, kw_only=True)  # replaces the default of the caption

    @property
    def mapped(self) -> Extent:
        return self.ground["mapped"]

    @property
    def amount_heading(self) -> str:
        """The heading for a column of `format_amount` values."""
        return "Pixels" if self.mapped.hectares is None else "Hectares"

    @abstractmethod
    def build_caption(self) -> Caption: ...

    @abstractmethod
    def describe_ground(self) -> str: ...

    @abstractmethod
    def describe_files(self) -> str: ...

    def describe_undersized(self) -> str:
        """Describe the patches that --min-area could not absorb; empty without that option."""
        undersized = self.statistics.undersized
        if undersized is None:
            return ""
        if not undersized.pixels:
            return f"No patch under {self.cleanup.min_area:g} ha is left."
        percent = round_significant(100 * undersized.pixels / self.statistics.mapped_pixel_count, 2)
        return (
            f"{format_extent(undersized)} ({percent:g}% of the map) is left in patches under "
            f"{self.cleanup.min_area:g} ha, with no larger patch within reach."
        )

    def to_records(self) -> list[dict[str, Any]]:
        """Return the rows, keyed by the columns of the legend's CSV file."""
        mean_columns = _list_mean_columns(self.model)
        return [
            {
                **row.entry.to_json(),
                "pixels": row.pixels,
                "area_ha": round_hectares(row.hectares),
                "percent": round(row.percent, 3),
                **{
                    column: round_significant(row.means[index], 7) if row.means else None
                    for index, column in enumerate(mean_columns)
                },
            }
            for row in self.rows
        ]

    def _to_common_json(self) -> dict[str, Any]:
        undersized = self.statistics.undersized
        return {
            "bands": [band.label for band in self.model.bands],
            "classes": self.to_records(),
            "ground": {category: extent.to_json() for category, extent in self.ground.items()},
            "cleanup": {
                "majority": self.cleanup.majority,
                "min_area_ha": self.cleanup.min_area,
                "undersized": undersized.to_json() if undersized else None,
            },
            "fitting": dict(self.model.fit_metadata),
            "files": {file_type: str(path) for file_type, path in self.files.items()},
        }

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Return the document that --json prints."""

    def _repr_html_(self) -> str:
        title, subtitle, footnotes = self.build_caption()
        cells = [(row.entry, (format_amount(row), format_percent(row))) for row in self.rows]
        return render_class_table(
            f"{title} · {subtitle}", (self.amount_heading, "%"), cells, footnotes
        )


@dataclass(frozen=True, eq=False)
class MapSummary(Summary):
    """The result of creating one map."""

    origin: Origin

    @property
    def far_share(self) -> float | None:
        """The fraction of mapped pixels beyond the fit's 99th percentile of distance."""
        return self.statistics.far_fraction

    @property
    def history(self) -> list[str]:
        return [*self.origin.history, *self.cleanup.describe_steps()]

    def to_json(self) -> dict[str, Any]:
        common = self._to_common_json()
        return {
            "scene": self.origin.name,
            "date": self.origin.date,
            "width": self.origin.grid.width,
            "height": self.origin.grid.height,
            "bands": common["bands"],
            "classes": common["classes"],
            "automatic_names": self.model.legend.has_automatic_names,
            "ground": common["ground"],
            "cleanup": common["cleanup"],
            "history": self.history,
            "far_share": self.far_share,
            "fitting": common["fitting"],
            "files": common["files"],
        }

    def describe_ground(self) -> str:
        """Return text such as "1,200 ha mapped (60.0%), 800 ha cloud (40.0%)"."""
        amounts = {
            category: extent.pixels if extent.hectares is None else extent.hectares
            for category, extent in self.ground.items()
        }
        total = sum(amounts.values()) or 1
        return ", ".join(
            f"{format_extent(extent)} {_GROUND_LABELS[category]} ({amounts[category] / total:.1%})"
            for category, extent in self.ground.items()
            if extent.pixels or category == "mapped"
        )

    def describe_files(self) -> str:
        map_path, *sidecar_paths = self.files.values()
        return f"Wrote {map_path}, with {', '.join(path.name for path in sidecar_paths)}."

    def build_caption(self) -> Caption:
        pixel_count = sum(extent.pixels for extent in self.ground.values())
        hectares = sum(extent.hectares or 0 for extent in self.ground.values())
        pixel_metres = round_significant(100 * (hectares / max(1, pixel_count)) ** 0.5, 3)
        details = (
            self.origin.date,
            format_count(len(self.rows), "class", "classes"),
            f"{pixel_metres:,g} m pixels" if pixel_metres else None,
        )
        unmapped_text = UNMAPPED_COLOR_FOOTNOTE if pixel_count > self.mapped.pixels else ""
        footnotes = [
            f"Ground: {self.describe_ground()}.{unmapped_text}",
            " ".join(f"{step}." for step in self.cleanup.describe_steps()),
            describe_naming(self.model.legend),
        ]
        subtitle = " · ".join(filter(None, details))
        return Caption(self.title or f"Land cover of {self.origin.name}", subtitle, footnotes)


@dataclass(frozen=True, eq=False)
class BatchSummary(Summary):
    """The result of a batch. `rows` count overlapping ground once; `statistics`, once per map."""

    folder: Path  # the output directory
    scenes: int  # the number of scenes that have a map
    skipped: int  # the number of those that an earlier run completed
    dates: Sequence[str]  # the first and the last, if known
    failures: Sequence[tuple[str, str]]  # scene and cause

    @property
    def overlap(self) -> Extent:
        """The mapped ground that lies under other maps, and is not counted in `rows`."""
        return self.ground["overlap"]

    def to_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "scenes": self.scenes,
            "skipped": self.skipped,
            "failed": [{"scene": scene, "cause": cause} for scene, cause in self.failures],
            **self._to_common_json(),
        }

    def describe_ground(self) -> str:
        text = f"{format_extent(self.mapped)} mapped"
        if self.ground["cloud"].pixels:
            text += f"; {format_extent(self.ground['cloud'])} stays under masked cloud"
        if self.overlap.pixels:
            text += f"; {format_extent(self.overlap)} more of overlap is not counted again"
        return text

    def describe_files(self) -> str:
        names = ", ".join(
            dict.fromkeys(
                "model.<n>.json" if key.startswith("model.") else path.name
                for key, path in self.files.items()
            )
        )
        return f"{self.folder} has {format_count(self.scenes, 'map', 'maps')}, with {names}."

    def build_caption(self) -> Caption:
        date_range = " to ".join(dict.fromkeys(self.dates))
        details = date_range, format_count(len(self.rows), "class", "classes")
        return Caption(
            self.title or f"Land cover of {format_count(self.scenes, 'scene', 'scenes')}",
            " · ".join(filter(None, details)),
            [f"Ground: {self.describe_ground()}.", describe_naming(self.model.legend)],
        )


def describe_naming(legend: Legend) -> str:
    """Describe the reliability of the class names; empty if the user supplied them all."""
    footnotes = []
    if legend.has_automatic_names and all(entry.cover == Cover.UNKNOWN for entry in legend):
        footnotes.append("The classes are clusters of similar pixels, and have not been named.")
    elif legend.has_automatic_names:
        footnotes.append("Class names are automatic, and have not been checked on the ground.")
    if any(entry.is_doubtful for entry in legend):
        footnotes.append("? marks a doubtful name.")
    return " ".join(footnotes)


def format_hectares(hectares: float) -> str:
    if hectares >= 100:
        return f"{hectares:,.0f}"
    return f"{hectares:.1f}" if hectares >= 1 else f"{hectares:.2g}"


def format_amount(row: LegendRow) -> str:
    """Format the row's hectares, or its pixel count if there is no CRS."""
    return f"{row.pixels:,}" if row.hectares is None else format_hectares(row.hectares)


def format_percent(row: LegendRow) -> str:
    return "<0.1" if 0 < row.percent < 0.05 else f"{row.percent:.1f}"


def format_extent(extent: Extent) -> str:
    if extent.hectares is None:
        return format_count(extent.pixels, "pixel", "pixels")
    return f"{format_hectares(extent.hectares)} ha"


def _list_mean_columns(model: Model) -> list[str]:
    """Name a column after each band's label, or after its name if the label is ambiguous."""
    labels = [band.label for band in model.bands]
    return [
        f"mean_{band.label if labels.count(band.label) == 1 else band.name}" for band in model.bands
    ]
