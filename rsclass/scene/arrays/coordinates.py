"""Convert between a Grid and the coordinates of an xarray object."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError

from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.scene.arrays import ARRAY_LABEL

ROW_DIMS = ("y", "lat", "latitude", "northing", "row", "rows")
COLUMN_DIMS = ("x", "lon", "longitude", "easting", "col", "cols", "column")
_TOLERANCE_PIXELS = 0.01


def infer_grid(source: Any, image: xr.DataArray, y: Hashable, x: Hashable) -> Grid:
    """Infer the grid from the coordinates, since slicing leaves a stored transform stale."""
    variables = source.variables if isinstance(source, xr.Dataset) else source.coords
    declared_name = image.attrs.get("grid_mapping") or image.encoding.get("grid_mapping")
    mapping_names = (name for name in (declared_name, "spatial_ref", "crs") if name in variables)
    grid_mapping: dict[str, Any] = next((source[name].attrs for name in mapping_names), {})
    attrs = source.attrs | image.attrs
    transform = stored = _parse_stored_transform(grid_mapping, attrs)
    if stored and (stored.b or stored.d):
        transform = _infer_rotated_transform(stored, image, y, x)
    elif y in image.coords and x in image.coords:
        # stackstac's coordinates are top left corners. Its epsg coordinate outlasts the attributes.
        is_stackstac = "epsg" in source.coords
        may_be_corners = is_stackstac or "transform" in attrs
        x_axis = _fit_axis(
            image[x].values, (stored.a, stored.c) if stored else None, may_be_corners
        )
        y_axis = _fit_axis(
            image[y].values, (stored.e, stored.f) if stored else None, may_be_corners
        )
        transform = Affine(x_axis[0], 0, x_axis[1], 0, *y_axis) if x_axis and y_axis else None
        if transform and is_stackstac and not stored:
            transform = _align_to_resolution(transform)
    if transform and transform.is_identity:
        transform = None
    return Grid(image.sizes[y], image.sizes[x], _find_crs(source, grid_mapping, attrs), transform)


def _align_to_resolution(transform: Affine) -> Affine:
    """Decide between centres and corners: stackstac puts edges at multiples of the pixel size."""
    for candidate in (transform, transform @ Affine.translation(0.5, 0.5)):
        origin = np.array([candidate.c / candidate.a, candidate.f / candidate.e])
        if (abs(origin - origin.round()) <= _TOLERANCE_PIXELS).all():
            return candidate
    raise SceneError(
        f"{ARRAY_LABEL}: without the attribute transform, its coordinates could be pixel centres "
        "or corners. Compute it with keep_attrs=True, or copy the original array's attrs."
    )


def _find_crs(source: Any, grid_mapping: dict[str, Any], attrs: dict[str, Any]) -> CRS | None:
    epsg_codes = (source[key].item() for key in ("epsg", "proj:epsg") if key in source.coords)
    definition = grid_mapping.get("crs_wkt") or grid_mapping.get("spatial_ref") or attrs.get("crs")
    try:
        definition = definition or next(epsg_codes, None)
        return CRS.from_user_input(definition) if definition else None
    except (CRSError, ValueError):
        raise SceneError(
            f"{ARRAY_LABEL}: its CRS cannot be parsed. Set it with .rio.write_crs()."
        ) from None


def _parse_stored_transform(grid_mapping: dict[str, Any], attrs: dict[str, Any]) -> Affine | None:
    if "GeoTransform" in grid_mapping:
        return Affine.from_gdal(*map(float, str(grid_mapping["GeoTransform"]).split()))
    return Affine(*map(float, attrs["transform"][:6])) if "transform" in attrs else None


def _infer_rotated_transform(
    stored: Affine, image: xr.DataArray, y: Hashable, x: Hashable
) -> Affine:
    """Use the 2-D coordinates xc and yc, which rioxarray gives a rotated grid."""
    if "xc" not in image.coords or min(image.sizes[y], image.sizes[x]) < 2:
        return stored
    coefficients: list[float] = []
    for name in ("xc", "yc"):
        centres = image[name].transpose(y, x).values
        origin = centres[0, 0]
        coefficients += centres[0, 1] - origin, centres[1, 0] - origin, origin
    inferred = Affine(*coefficients) @ Affine.translation(-0.5, -0.5)
    return stored if (~stored @ inferred).almost_equals(Affine.identity(), 1e-6) else inferred


def _fit_axis(
    coordinates: np.ndarray, stored_axis: tuple[float, float] | None, may_be_corners: bool
) -> tuple[float, float] | None:
    """Return the step and the first edge, or None unless `coordinates` are evenly spaced numbers.

    The step and the edges of `stored_axis` are preferred if they fit, as they are not rounded.
    """
    if coordinates.dtype.kind not in "iuf" or (len(coordinates) == 1 and not stored_axis):
        return None
    is_float = coordinates.dtype.kind == "f"
    rounding_error = 2 * float(np.spacing(np.abs(coordinates).max())) if is_float else 0
    coordinates, indices = coordinates.astype(float), np.arange(len(coordinates))

    def is_match(step: float, first_coordinate: float) -> bool:
        error = np.abs(first_coordinate + step * indices - coordinates).max()
        return bool(step and error <= _TOLERANCE_PIXELS * abs(step) + rounding_error)

    if stored_axis and stored_axis[0]:
        step, stored_edge = stored_axis
        for pixel_offset in (0.5, 0) if may_be_corners else (0.5,):
            edge = stored_edge + step * round((coordinates[0] - stored_edge) / step - pixel_offset)
            if is_match(step, edge + pixel_offset * step):
                return step, float(edge)
    if stored_axis and len(coordinates) == 1:
        step = stored_axis[0]
    else:
        step = (coordinates[-1] - coordinates[0]) / indices[-1]
    if not is_match(step, coordinates[0]):
        return None
    return float(step), float(coordinates[0] - step / 2)


def build_coordinates(grid: Grid, y: Hashable = "y", x: Hashable = "x") -> dict[Hashable, Any]:
    """Return the coordinates of the pixel centres, unless the grid is rotated or unreferenced."""
    transform = grid.transform
    if transform is None or transform.b or transform.d:
        return {}
    rows, cols = np.arange(grid.height) + 0.5, np.arange(grid.width) + 0.5
    return {y: transform.f + transform.e * rows, x: transform.c + transform.a * cols}


def write_georeferencing(array: xr.DataArray, grid: Grid) -> xr.DataArray:
    """Store the CRS and transform in `array` as rioxarray and odc-geo expect, and return it."""
    import rioxarray  # noqa: F401 (adds the .rio accessor)

    if grid.crs and grid.transform:
        array.rio.write_crs(grid.crs, "spatial_ref", inplace=True)
    if grid.transform:
        array.rio.write_transform(grid.transform, "spatial_ref", inplace=True)
    return array
