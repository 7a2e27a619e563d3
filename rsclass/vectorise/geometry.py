"""Simplify and reproject traced polygons, keeping them valid and free of gaps."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyproj
import shapely
from affine import Affine

from rsclass.errors import DataError, OptionError
from rsclass.geo.grid import Grid
from rsclass.geo.longitudes import LONGITUDE_PERIOD
from rsclass.limits import MAX_SIMPLIFY_VERTICES
from rsclass.vectorise.tracer import Patches

_MAX_SEGMENT_LENGTH = 32  # pixels; a longer straight edge would deviate from its projection
_BYTES_PER_VERTEX = 16


def simplify_patches(
    batches: Iterable[Patches], tolerance: float, simplify_boundary: bool
) -> Iterator[Patches]:
    """Simplify all `batches` as one coverage. `tolerance` is in the units of their coordinates."""
    buffered, byte_count = [], 0
    for batch in batches:
        buffered.append(batch)
        byte_count += batch.geometries.nbytes
        if byte_count > MAX_SIMPLIFY_VERTICES * _BYTES_PER_VERTEX:
            raise DataError(
                f"--simplify takes at most {MAX_SIMPLIFY_VERTICES:,} vertices in a map or a zone. "
                "Remove speckle with relabel --min-area, or split the map with --zones."
            )
    if not buffered:
        return
    polygons = shapely.coverage_simplify(
        np.concatenate([_decode_polygons(batch) for batch in buffered]),
        tolerance,
        simplify_boundary=simplify_boundary,
    )
    ends = np.cumsum([len(batch.codes) for batch in buffered])
    for batch, batch_polygons in zip(buffered, np.split(polygons, ends[:-1])):
        yield _replace_polygons(batch, batch_polygons)


class PatchProjector:
    """Projects polygons from the pixel coordinates of `grid` to `crs`."""

    def __init__(self, grid: Grid, crs: str) -> None:
        assert grid.crs and grid.transform
        self._transform: Affine = grid.transform
        self._crs_name = crs
        try:
            self.crs = pyproj.CRS(crs)
            self._transformer = pyproj.Transformer.from_crs(grid.crs.wkt, self.crs, always_xy=True)
        except pyproj.exceptions.ProjError:
            raise OptionError(
                f"--crs is {crs!r}; expected a CRS, such as EPSG:4326, to which "
                f"{grid.crs_name} can be transformed."
            ) from None
        if not (self.crs.is_geographic or self.crs.is_projected):
            raise OptionError(f"--crs is {crs!r}; expected a geographic or projected CRS.")
        centre = grid.transform @ (grid.width / 2, grid.height / 2)
        self._centre_x = self._transformer.transform(*centre)[0]

    def project_patches(self, patches: Patches) -> Patches:
        polygons = shapely.segmentize(_decode_polygons(patches), _MAX_SEGMENT_LENGTH)
        return _replace_polygons(patches, shapely.transform(polygons, self._project_points))

    def _project_points(self, points: np.ndarray) -> np.ndarray:
        # Rounding equalises the vertices that two neighbours interpolated in opposite directions.
        x, y = self._transformer.transform(*self._transform @ tuple(points.round(6).T))
        if not np.isfinite([x, y]).all():
            raise DataError(f"Part of the map is outside the domain of --crs {self._crs_name}.")
        if self.crs.is_geographic:  # longitudes continue across the antimeridian
            x -= np.round((x - self._centre_x) / LONGITUDE_PERIOD) * LONGITUDE_PERIOD
        return np.column_stack([x, y])


def transform_patches(patches: Patches, transform: Affine) -> Patches:
    polygons = shapely.transform(
        _decode_polygons(patches), lambda points: np.column_stack(transform @ tuple(points.T))
    )
    return _replace_polygons(patches, polygons)


def repair_patches(patches: Patches) -> Patches:
    """Return valid multipolygons with anticlockwise shells."""
    polygons = _decode_polygons(patches)
    is_invalid = ~shapely.is_valid(polygons)
    polygons[is_invalid] = shapely.make_valid(
        polygons[is_invalid], method="structure", keep_collapsed=False
    )
    parts, indices = shapely.get_parts(shapely.orient_polygons(polygons), return_index=True)
    return _replace_polygons(patches, shapely.multipolygons(parts, indices))


def _decode_polygons(patches: Patches) -> np.ndarray:
    return shapely.from_wkb(patches.geometries.to_pylist())


def _replace_polygons(patches: Patches, polygons: np.ndarray) -> Patches:
    return patches._replace(geometries=pa.array(list(shapely.to_wkb(polygons)), pa.large_binary()))
