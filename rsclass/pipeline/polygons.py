"""`rsclass polygons`: a polygon for each patch of a class raster."""

import logging
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsclass.errors import OptionError, SceneError
from rsclass.geo.area import PixelAreas
from rsclass.geo.grid import get_stripe_height
from rsclass.io.polygon_write import embed_style, get_vector_format, write_polygons
from rsclass.maps.class_codes import ClassCodes
from rsclass.maps.styles import format_polygon_style
from rsclass.options import RunOptions
from rsclass.util.atomic import publish_files
from rsclass.util.parallel import prefetch_items, track_progress
from rsclass.util.paths import StrPath
from rsclass.util.validation import is_positive, require_value
from rsclass.vectorise.layout import CORNERS, JUNCTIONS, OUTLINE
from rsclass.vectorise.records import RecordBuilder
from rsclass.vectorise.summary import PolygonSummary
from rsclass.vectorise.tracer import Patches, PatchTracer
from rsclass.zonal.inputs import open_zoned_map

if TYPE_CHECKING:
    from rsclass.vectorise.geometry import PatchProjector
    from rsclass.zonal.zones import Zones

log = logging.getLogger("rsclass")

_LAYER, _WGS84 = "landcover", "EPSG:4326"


def vectorise_map(
    source: Any,
    output: StrPath,
    *,
    zones_path: StrPath | None,
    field: str | None,
    simplify: float | None,
    crs: str | None,
    overwrite: bool,
    run: RunOptions,
) -> PolygonSummary:
    """Write the patches of a class raster to a vector file. `simplify` is in metres."""
    output = Path(output)
    vector_format = get_vector_format(output)
    if simplify is not None:
        require_value(is_positive(simplify), "--simplify", simplify, "a positive number of metres")
    require_value(isinstance(crs, str | None), "--crs", crs, "a CRS, such as EPSG:4326")
    class_map, codes, legend, areas, zones, input_files = open_zoned_map(source, zones_path, field)
    grid, projector = class_map.grid, None
    crs = crs or (_WGS84 if vector_format.needs_wgs84 else None)
    if (crs or simplify) and not areas.is_known:
        requirement = "--simplify" if simplify else f"output in {crs}"
        raise SceneError(f"{class_map.path}: it has no CRS, which {requirement} needs.")
    output_crs = grid.crs.wkt if grid.crs and grid.transform else None
    if crs:
        from rsclass.vectorise.geometry import PatchProjector

        projector = PatchProjector(grid, crs)
        output_crs = projector.crs.to_wkt()
        if vector_format.needs_wgs84 and not projector.crs.equals(_WGS84, ignore_axis_order=True):
            raise OptionError(f"--crs is {crs}, but {output.suffix} is always in {_WGS84}.")
    tolerance = simplify / areas.pixel_size if simplify and areas.pixel_size else None
    patches = _PatchSource(codes, areas, zones, tolerance, projector, run)
    builder = RecordBuilder(codes, legend, areas.is_known, zones is not None)
    records = (builder.build_records(*batch) for batch in patches.iter_patches())
    sidecars = [output.with_suffix(suffix) for suffix in vector_format.sidecar_suffixes]
    with publish_files([output], input_files, overwrite, sidecars) as staging_directory:
        path = staging_directory / output.name
        geometry_type = "MultiPolygon" if patches.is_edited else "Polygon"
        with closing(prefetch_items(records, run.thread_count)) as batches:
            write_polygons(path, _LAYER, builder.schema, batches, geometry_type, output_crs)
        totals = builder.list_totals()
        if vector_format.driver == "GPKG":
            embed_style(path, _LAYER, format_polygon_style([row.entry for row in totals]))
    if not totals:
        log.warning(f"{class_map.path}: no pixel has a class, so {output} has no polygons.")
    return PolygonSummary(output, totals)


@dataclass(frozen=True)
class _PatchSource:
    """The patches of a map or of each zone, in the output's coordinates."""

    codes: ClassCodes
    areas: PixelAreas
    zones: "Zones | None"
    tolerance: float | None  # pixels
    projector: "PatchProjector | None"
    run: RunOptions

    @property
    def is_edited(self) -> bool:
        return bool(self.tolerance or self.projector)

    def iter_patches(self) -> Iterator[tuple[Patches, str | None]]:
        """Yield each batch with the name of its zone."""
        grid = self.areas.grid
        if not self.zones:
            for patches in self._trace_window(Window(0, 0, grid.width, grid.height), None):
                yield patches, None
            return
        names = self.zones.names
        for zone, name in track_progress(self.run, "Tracing", len(names), enumerate(names)):
            window = self.zones.edges.get_window(zone)
            if window.width and window.height:
                for patches in self._trace_window(window, zone):
                    yield patches, name

    def _trace_window(self, window: Window, zone: int | None) -> Iterator[Patches]:
        transform = self.areas.grid.transform or Affine.identity()
        stripes = self._read_stripes(window, zone)
        if not self.is_edited:
            return PatchTracer(window, self.areas, transform, CORNERS).trace_stripes(stripes)
        from rsclass.vectorise import geometry

        mode = OUTLINE if self.zones else JUNCTIONS
        batches = PatchTracer(window, self.areas, Affine.identity(), mode).trace_stripes(stripes)
        if self.tolerance:  # a zone's boundary must still match its neighbour's
            batches = geometry.simplify_patches(batches, self.tolerance, zone is None)
        if self.projector:
            batches = map(self.projector.project_patches, batches)
        else:
            batches = (geometry.transform_patches(patches, transform) for patches in batches)
        return map(geometry.repair_patches, batches)

    def _read_stripes(self, window: Window, zone: int | None) -> Iterator[np.ndarray]:
        height, bottom = get_stripe_height(window.width), window.row_off + window.height
        starts = range(window.row_off - window.row_off % height, bottom, height)
        for index, start in enumerate(starts, 1):
            top = max(start, window.row_off)
            stripe = Window(window.col_off, top, window.width, min(start + height, bottom) - top)
            codes = self.codes.read(stripe)
            if self.zones and zone is not None:
                codes = self.zones.edges.mask_codes(codes, stripe, zone)
            else:
                self.run.report_progress("Tracing", index, len(starts))
            yield codes
