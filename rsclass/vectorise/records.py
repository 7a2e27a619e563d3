"""The attributes of the polygons that are written."""

import numpy as np
import pyarrow as pa

from rsclass.io.polygon_write import GEOMETRY_FIELD
from rsclass.maps.class_codes import ClassCodes
from rsclass.maps.statistics import SQUARE_METRES_PER_HECTARE, round_hectares
from rsclass.vectorise.summary import PolygonTotals
from rsclass.vectorise.tracer import Patches
from rsclass.zonal.legend import MapLegend


class RecordBuilder:
    """Converts patches to Arrow records, and accumulates the totals of each class."""

    def __init__(
        self, codes: ClassCodes, legend: MapLegend, has_areas: bool, has_zones: bool
    ) -> None:
        self._codes, self._legend, self._has_areas = codes, legend, has_areas
        self._totals = np.zeros((3, 256))  # polygons, pixels and hectares by code
        self.schema = pa.schema(
            [
                *[("zone", pa.string())] * has_zones,
                ("value", pa.int64()),
                ("name", pa.string()),
                ("cover", pa.string()),
                ("pixels", pa.int64()),
                ("area_ha", pa.float64()),
                (GEOMETRY_FIELD, pa.large_binary()),
            ]
        )

    def build_records(self, patches: Patches, zone: str | None) -> pa.RecordBatch:
        hectares = patches.areas / SQUARE_METRES_PER_HECTARE
        for totals, weights in zip(self._totals, (None, patches.pixels, hectares)):
            totals += np.bincount(patches.codes, weights, 256)
        codes, indices = np.unique(patches.codes, return_inverse=True)
        classes = [self._legend.get_class(self._codes.get_value(code)) for code in codes]
        labels = zip(*((entry.value, entry.name, entry.cover.label) for entry in classes))
        columns = [
            *([] if zone is None else [pa.repeat(zone, len(indices))]),
            *(pa.array(column).take(indices) for column in labels),
            patches.pixels,
            hectares if self._has_areas else pa.nulls(len(indices), pa.float64()),
            patches.geometries,
        ]
        return pa.record_batch(columns, schema=self.schema)

    def list_totals(self) -> tuple[PolygonTotals, ...]:
        return tuple(
            PolygonTotals(
                self._legend.get_class(self._codes.get_value(code)),
                int(self._totals[0, code]),
                int(self._totals[1, code]),
                round_hectares(float(self._totals[2, code])) if self._has_areas else None,
            )
            for code in sorted(np.flatnonzero(self._totals[0]).tolist(), key=self._codes.get_value)
        )
