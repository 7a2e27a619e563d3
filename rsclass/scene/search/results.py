"""The fields of a search result that determine whether it is selected."""

import json
import zlib
from dataclasses import dataclass, field
from typing import Any

import shapely

from rsclass.scene.products.stac_item import Fields, StacItem
from rsclass.scene.search.area import repair_footprint
from rsclass.util.validation import is_finite

_VERSION_FIELDS = ("s2:processing_baseline", "processing:version", "s2:generation_time", "updated")


@dataclass(frozen=True, eq=False)
class SearchResult:
    item_id: str
    date: str
    cloud_percent: float | None
    version: tuple[str, ...]  # greater for a later processing
    footprint: Any  # in longitude and latitude
    compressed_json: bytes = field(repr=False)  # parsed items would take 30 times the memory

    @classmethod
    def from_document(cls, document: Any) -> "SearchResult | None":
        """Return None for a feature without an ID, a date, a footprint or assets."""
        try:
            item = StacItem("", dict(document["properties"]), ())
            item_id, footprint = str(document["id"]), _parse_footprint(document)
            if not (item.date and document["assets"]):
                return None
        except (AttributeError, KeyError, TypeError, ValueError, shapely.errors.ShapelyError):
            return None
        cloud_percent: Any = item.properties.get("eo:cloud_cover")
        return cls(
            item_id,
            item.date,
            cloud_percent if is_finite(cloud_percent) and cloud_percent >= 0 else None,
            (*map(item.get_text, _VERSION_FIELDS), item_id),
            footprint,
            zlib.compress(json.dumps(document).encode(), 1),
        )

    def load_document(self) -> Fields:
        return json.loads(zlib.decompress(self.compressed_json))


def _parse_footprint(document: Fields) -> Any:
    if document.get("geometry"):
        return repair_footprint(shapely.force_2d(shapely.geometry.shape(document["geometry"])))
    box = document["bbox"]  # with or without elevations
    (west, south), (east, north) = box[:2], box[len(box) // 2 :][:2]
    return repair_footprint(shapely.box(west, south, east, north))
