"""Per-class statistics of a map. They can be added, and have two stored forms."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rsclass.geo.area import AreaCounts
from rsclass.landcover.legend import Legend, MapClass
from rsclass.model import Model
from rsclass.scene import Status

SQUARE_METRES_PER_HECTARE = 10_000


class Extent(NamedTuple):
    """The pixel count and ground area of a part of a map."""

    pixels: int
    hectares: float | None  # None without a CRS

    def to_json(self) -> dict[str, Any]:
        return {"pixels": self.pixels, "area_ha": round_hectares(self.hectares)}


class LegendRow(NamedTuple):
    """A class and its extent."""

    entry: MapClass
    pixels: int
    hectares: float | None
    percent: float  # of the mapped ground
    means: tuple[float, ...] | None  # of each band; None for a class without pixels


@dataclass(frozen=True, eq=False)
class MapStatistics:
    """The statistics of a map or of a sum of maps. Arrays are indexed by class value.

    The first four fields are measured on the imagery during labelling. The others are counted on
    the finished raster, after post-processing.
    """

    band_sums: np.ndarray  # (256, bands)
    band_pixels: np.ndarray  # the pixel count of each row of `band_sums`
    excluded: AreaCounts  # indexed by Status; complete for CLOUD and above
    far_fraction: float | None  # of mapped pixels, beyond the fit's 99th percentile of distance
    pixels: np.ndarray = field(default_factory=lambda: np.zeros(256, np.int64))
    hectares: np.ndarray | None = field(default_factory=lambda: np.zeros(256))  # None without a CRS
    undersized: Extent | None = None  # what remains in patches under --min-area

    @classmethod
    def create_empty(cls, model: Model) -> "MapStatistics":
        return cls(np.zeros((256, len(model.bands))), np.zeros(256), AreaCounts(), None)

    @property
    def mapped_pixel_count(self) -> int:
        return int(self.pixels[1:].sum())

    def __add__(self, other: "MapStatistics") -> "MapStatistics":
        """Add the statistics of two maps with one model. The sum has no `far_fraction`."""
        hectares, undersized = None, self.undersized or other.undersized
        if self.hectares is not None and other.hectares is not None:
            hectares = self.hectares + other.hectares
        if self.undersized and other.undersized:
            undersized = Extent(*map(sum, zip(self.undersized, other.undersized)))  # type: ignore[arg-type]
        return MapStatistics(
            band_sums=self.band_sums + other.band_sums,
            band_pixels=self.band_pixels + other.band_pixels,
            excluded=AreaCounts(
                self.excluded.pixels + other.excluded.pixels,
                self.excluded.area + other.excluded.area,
            ),
            far_fraction=None,
            pixels=self.pixels + other.pixels,
            hectares=hectares,
            undersized=undersized,
        )

    def subtract_overlap(self, overlap: AreaCounts) -> "MapStatistics":
        """Remove the ground that was counted more than once. The band means do not change."""
        pixels, hectares = self.pixels - overlap.pixels, self.hectares
        if hectares is not None:
            hectares = np.where(pixels, hectares - overlap.area / SQUARE_METRES_PER_HECTARE, 0)
        return replace(self, pixels=pixels, hectares=hectares)

    def remap_classes(self, new_values: Mapping[int, int]) -> "MapStatistics":
        """Move the band sums of each class to its new value. The pixels must be counted again."""
        sums, counts = np.zeros_like(self.band_sums), np.zeros_like(self.band_pixels)
        sources, targets = list(new_values), list(new_values.values())
        np.add.at(sums, targets, self.band_sums[sources])
        np.add.at(counts, targets, self.band_pixels[sources])
        return MapStatistics(sums, counts, self.excluded, self.far_fraction)

    def to_rows(self, legend: Legend, by_area: bool = False) -> tuple[LegendRow, ...]:
        """Return a row for each class. With `by_area`, percentages are of hectares if known."""
        values = [entry.value for entry in legend]
        pixels, counts = self.pixels[values], self.band_pixels[values]
        hectares = None if self.hectares is None else self.hectares[values]
        amounts = hectares if by_area and hectares is not None else pixels
        means = self.band_sums[values] / np.where(counts, counts, 1)[:, None]
        return tuple(
            map(
                LegendRow,
                legend,
                pixels.tolist(),
                [None] * len(values) if hectares is None else hectares.tolist(),
                (100 * amounts / (amounts.sum() or 1)).tolist(),
                [tuple(row) if count else None for row, count in zip(means.tolist(), counts)],
            )
        )

    def to_json(self, legend: Legend) -> dict[str, Any]:
        """Serialise for a batch's journal. Lists have an item for each class of `legend`."""
        rows = self.to_rows(legend)
        return {
            "pixels": [row.pixels for row in rows],
            "hectares": None if self.hectares is None else [row.hectares for row in rows],
            "means": [row.means for row in rows],
            "cloud_pixels": int(self.excluded.pixels[Status.CLOUD]),
            "far_share": None if self.far_fraction is None else float(self.far_fraction),
            "undersized": self.undersized,
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any], model: Model) -> "MapStatistics":
        """Invert `to_json`. Each class's band means are weighted by its final pixel count."""
        values = [entry.value for entry in model.legend]
        pixels, hectares, excluded = np.zeros(256, np.int64), None, AreaCounts()
        pixels[values] = document["pixels"]
        excluded.pixels[Status.CLOUD] = document["cloud_pixels"]
        if document["hectares"] is not None:
            hectares = np.zeros(256)
            hectares[values] = document["hectares"]
        sums, counts = np.zeros((256, len(model.bands))), np.zeros(256)
        for value, means in zip(values, document["means"], strict=True):
            if means:
                sums[value], counts[value] = means, pixels[value]
        sums *= counts[:, None]
        undersized = Extent(*document["undersized"]) if document["undersized"] else None
        return cls(sums, counts, excluded, document["far_share"], pixels, hectares, undersized)

    def to_measures(self, model: Model) -> str:
        """Serialise the fields that need the imagery, for the MEASURES item of `.aux.xml`."""
        values, statuses = [entry.value for entry in model.legend], slice(len(Status))
        document = {
            "model": compute_model_fingerprint(model),
            "band_sums": self.band_sums[values].tolist(),
            "band_pixels": self.band_pixels[values].tolist(),
            "left_out_pixels": self.excluded.pixels[statuses].tolist(),
            "left_out_m2": self.excluded.area[statuses].tolist(),
            "far_share": self.far_fraction,
        }
        return json.dumps(document, separators=(",", ":"))

    @classmethod
    def from_measures(cls, text: str, model: Model) -> "MapStatistics | None":
        """Invert `to_measures`. Return None if `text` is corrupt or belongs to another model."""
        statistics = cls.create_empty(model)
        values, statuses = [entry.value for entry in model.legend], slice(len(Status))
        try:
            document = json.loads(text)
            statistics.band_sums[values] = document["band_sums"]
            statistics.band_pixels[values] = document["band_pixels"]
            statistics.excluded.pixels[statuses] = document["left_out_pixels"]
            statistics.excluded.area[statuses] = document["left_out_m2"]
            far_fraction = document["far_share"] and float(document["far_share"])
            is_same_model = document["model"] == compute_model_fingerprint(model)
        except (ValueError, TypeError, KeyError, OverflowError):
            return None
        return replace(statistics, far_fraction=far_fraction) if is_same_model else None


def compute_model_fingerprint(model: Model) -> str:
    """Return a checksum of the centres and class values, which links a map to its sidecars."""
    centres = model.centres.astype("<f8").tobytes()
    return f"{zlib.crc32(centres + model.clusters.class_values.tobytes()):08x}"


def round_hectares(hectares: float | None) -> float | None:
    """Round to a square metre, or finer under 1 ha, as a drone image needs."""
    if hectares is None:
        return None
    return round(hectares, 4) if hectares >= 1 else round_significant(hectares, 5)


def round_significant(number: float, digit_count: int) -> float:
    return float(f"{number:.{digit_count}g}")
