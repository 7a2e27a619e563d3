"""The journal record of a completed scene. docs/batch.md describes the format."""

from dataclasses import dataclass
from typing import Any

from affine import Affine

from rsclass.geo.crs import parse_crs
from rsclass.geo.grid import Grid
from rsclass.io.manifest import BatchManifest
from rsclass.landcover.legend import Legend
from rsclass.maps.statistics import MapStatistics
from rsclass.model import Model


@dataclass(frozen=True)
class SceneRecord:
    """The identity of a scene, and the statistics of its map."""

    scene: str  # the input path, relative to the output directory
    name: str  # the stem of the map
    batch_digest: str  # of the options and the model
    signature: str  # a digest of the input's files
    date: str | None
    grid: Grid
    statistics: MapStatistics
    cloud_mask: str | None  # see `CloudMask`

    @classmethod
    def from_journal(
        cls, manifest: BatchManifest, offset: int, model: Model
    ) -> "SceneRecord | None":
        """Return None if the entry only reserves a name, or does not match the shape of `model`."""
        entry = manifest.read_entry(offset)
        try:
            height, width = entry["shape"]
            crs = parse_crs(entry["crs"]) if entry["crs"] else None
            transform = Affine(*entry["transform"]) if entry["transform"] else None
            return cls(
                scene=entry["scene"],
                name=entry["name"],
                batch_digest=entry["batch"],
                signature=entry["stamp"],
                date=entry["date"],
                grid=Grid(height, width, crs, transform),
                statistics=MapStatistics.from_json(entry, model),
                cloud_mask=entry.get("cloud_mask"),
            )
        except (KeyError, ValueError):
            return None

    def to_json(self, legend: Legend) -> dict[str, Any]:
        return {
            "scene": self.scene,
            "name": self.name,
            "batch": self.batch_digest,
            "stamp": self.signature,
            "date": self.date,
            "shape": self.grid.shape,
            "crs": self.grid.crs.wkt if self.grid.crs else None,
            "transform": self.grid.transform[:6] if self.grid.transform else None,
            **self.statistics.to_json(legend),
            **({"cloud_mask": self.cloud_mask} if self.cloud_mask else {}),
        }
