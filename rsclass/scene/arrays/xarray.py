"""Read DataArrays and Datasets in the conventions of rioxarray, odc-stac and stackstac."""

import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE, Band, Evidence
from rsclass.bands.names import parse_role
from rsclass.bands.roles import RoleHint, apply_role_hint, convert_to_nanometres, create_band
from rsclass.errors import SceneError
from rsclass.scene.arrays import ARRAY_LABEL
from rsclass.scene.arrays.band_attributes import BandAttributes
from rsclass.scene.arrays.coordinates import COLUMN_DIMS, ROW_DIMS, infer_grid
from rsclass.scene.arrays.numpy import (
    Cube,
    Imagery,
    get_dask_chunk_shape,
    is_band_axis_first,
)
from rsclass.scene.filenames import get_stem

_BAND_DIMS = ("band", "bands", "variable", "wavelength", "channel")
_TIME_DIMS = ("time", "date", "t", "year", "month", "season")


@dataclass(frozen=True)
class Dims:
    """The dimensions of an xarray object, by purpose."""

    y: Hashable
    x: Hashable
    band: Hashable | None
    dates: tuple[Hashable, ...]  # all other dimensions; each index along them is one scene


def infer_dims(source: Any, band_count: int | None = None) -> Dims:
    """Identify the dimensions by their names, or else by their sizes."""

    def find_dim(names: Sequence[str]) -> Hashable | None:
        return next((dim for dim in source.dims if str(dim).lower() in names), None)

    y, x, band = find_dim(ROW_DIMS), find_dim(COLUMN_DIMS), find_dim(_BAND_DIMS)
    unassigned = [
        dim
        for dim in _get_largest_array(source).dims
        if dim not in (y, x, band) and not _is_time(source[dim])
    ]
    if y is None or x is None:
        if band is None and len(unassigned) == 3:
            shape = [source.sizes[dim] for dim in unassigned]
            band = unassigned.pop(0 if is_band_axis_first(shape, band_count) else 2)
        if len(unassigned) != 2:
            names = ", ".join(map(str, source.dims))
            raise SceneError(
                f"{ARRAY_LABEL}: its dimensions are ({names}). Name them band, y and x."
            )
        y, x = unassigned
    elif band is None and isinstance(source, xr.DataArray):
        candidates = [str(dim) for dim in unassigned if source.sizes[dim] > 1]
        if len(candidates) > 1:
            raise SceneError(
                f"{ARRAY_LABEL}: dimension {' or '.join(candidates)} may hold the bands. "
                "Rename one to band."
            )
        band = max(unassigned, key=lambda dim: source.sizes[dim], default=None)
    image_dims = dict.fromkeys(dim for image in _list_images(source, y, x) for dim in image.dims)
    return Dims(y, x, band, tuple(dim for dim in image_dims if dim not in (y, x, band)))


def iter_imagery(source: Any, dims: Dims) -> Iterator[Imagery]:
    """Yield the imagery at each index along `dims.dates`, in row-major order."""
    images = _list_images(source, dims.y, dims.x)
    grid = infer_grid(source, images[0], dims.y, dims.x)
    paths = dict.fromkeys(item.encoding.get("source") for item in (source, *images))
    files = tuple(path for path in paths if isinstance(path, str) and os.path.isfile(path))
    name = get_stem(files[0]) if files else "array"
    is_dataset = isinstance(source, xr.Dataset)
    for indices in np.ndindex(*(source.sizes[dim] for dim in dims.dates)):
        indexers = dict(zip(dims.dates, indices))
        slices = [image.isel(indexers, missing_dims="ignore") for image in images]
        cubes = tuple(
            cube
            for image in slices
            for cube in _build_cube(image, dims, is_dataset).split_masked_bands()
        )
        yield Imagery(cubes, grid, name, _find_date(slices[0]), files)


def _get_largest_array(source: Any) -> xr.DataArray:
    if isinstance(source, xr.DataArray):
        return source
    if not source.data_vars:
        raise SceneError(f"{ARRAY_LABEL}: the Dataset has no variables.")
    return max(source.data_vars.values(), key=lambda array: array.size)


def _list_images(source: Any, y: Hashable, x: Hashable) -> list[xr.DataArray]:
    arrays = [source] if isinstance(source, xr.DataArray) else source.data_vars.values()
    images = [array for array in arrays if y in array.dims and x in array.dims]
    if not images or not images[0].size:
        raise SceneError(f"{ARRAY_LABEL} has no image: no pixels with dimensions {y} and {x}.")
    return images


def _is_time(coordinate: xr.DataArray) -> bool:
    return str(coordinate.name).lower() in _TIME_DIMS or coordinate.dtype.kind == "M"


def _find_date(image: xr.DataArray) -> str | None:
    for coordinate in image.coords.values():
        if coordinate.dtype.kind == "M" and not coordinate.ndim and not np.isnat(coordinate.values):
            return str(np.datetime_as_string(coordinate.values, "D"))
    return None


def _build_cube(image: xr.DataArray, dims: Dims, is_in_dataset: bool) -> Cube:
    is_on_disk = not image.chunks and _is_read_on_demand(image.variable)
    pixels: Any = _OnDemandArray(image.variable) if is_on_disk else image.variable.data
    dim_order = list(image.dims)
    if dims.band not in dim_order:
        pixels, dim_order = pixels[None], [dims.band, *dim_order]
    axes = dim_order.index(dims.band), dim_order.index(dims.y), dim_order.index(dims.x)
    band_count = pixels.shape[axes[0]]

    # Selecting one band of a DataArray leaves a scalar coordinate named band.
    band_dim = dims.band or (None if is_in_dataset else "band")
    labels = _get_band_labels(image, band_dim, band_count, is_in_dataset)
    attributes = BandAttributes(image, band_dim or "band", band_count, labels)
    bands = tuple(_iter_bands(image, attributes, labels or attributes.get_names()))
    block_shape = get_dask_chunk_shape(pixels, axes)
    if is_on_disk:
        file_blocks = image.encoding.get("preferred_chunks") or {}
        block_shape = file_blocks.get(dims.y, 1), file_blocks.get(dims.x, image.sizes[dims.x])
    return Cube(pixels, axes, bands, _find_nodata(image, attributes), block_shape)


def _is_read_on_demand(variable: xr.Variable) -> bool:
    """Return whether indexing reads a file. Two reads of a loaded Variable share memory."""
    first_element = (slice(1),) * variable.ndim
    return not np.may_share_memory(variable[first_element].values, variable[first_element].values)


def _get_band_labels(
    image: xr.DataArray, band_dim: Hashable, band_count: int, is_in_dataset: bool
) -> list[str]:
    """Return the band names from a catalogue or the user, but not a file's band descriptions."""
    if band_dim in image.coords and image[band_dim].dtype.kind in "OSUT":
        labels = np.ravel(image[band_dim])
        return [str(label.decode() if isinstance(label, bytes) else label) for label in labels]
    variable_name = str(image.name)
    is_band_name = is_in_dataset and band_count == 1 and create_band(variable_name, 1).is_named
    return [variable_name] if is_band_name else []


def _iter_bands(
    image: xr.DataArray, attributes: BandAttributes, names: Sequence[Any]
) -> Iterator[Band]:
    units = attributes.get_values("units")
    scales = attributes.require_values("scales", "scale_factor")
    offsets = attributes.require_values("offsets", "add_offset")
    common_names = _find_band_coordinate(image, len(names), "common_name")
    wavelengths = _find_band_coordinate(image, len(names), "center_wavelength", "wavelength")
    for index, name in enumerate(names):
        band = create_band(name if isinstance(name, str) else None, index + 1)
        if isinstance(common_names[index], str):
            hint = RoleHint(parse_role(common_names[index]), Evidence.COORDINATE, "common_name")
            band = apply_role_hint(band, hint)
        if isinstance(wavelengths[index], int | float):
            band = replace(band, wavelength=convert_to_nanometres(wavelengths[index]))
        if units[index] in (SURFACE_REFLECTANCE, TOA_REFLECTANCE):
            band = replace(band, units=units[index])
        yield replace(band, scale=float(scales[index] or 1), offset=float(offsets[index] or 0))


def _find_band_coordinate(image: xr.DataArray, band_count: int, *names: str) -> list[Any]:
    """Return the first of the coordinates `names` that has one value for each band."""
    candidates = (np.ravel(image[name].values).tolist() for name in names if name in image.coords)
    return next((values for values in candidates if len(values) == band_count), [None] * band_count)


def _find_nodata(image: xr.DataArray, attributes: BandAttributes) -> tuple[float | None, ...]:
    for key in ("_FillValue", "nodata", "missing_value", "fill_value", "nodatavals"):
        values = attributes.get_values(key)
        if all(isinstance(value, int | float | np.number) for value in values):
            return tuple(map(float, values))
    is_decoded_to_nan = image.dtype.kind == "f" and image.encoding.get("_FillValue") is not None
    return (np.nan if is_decoded_to_nan else None,) * attributes.band_count


class _OnDemandArray:
    """A Variable that reads its file when indexed. `array[None]` adds a band axis lazily."""

    def __init__(self, variable: xr.Variable, has_added_axis: bool = False) -> None:
        self._variable, self._has_added_axis = variable, has_added_axis
        self.dtype = variable.dtype
        self.shape = (1, *variable.shape) if has_added_axis else variable.shape

    def __getitem__(self, index: Any) -> Any:
        if index is None:
            return _OnDemandArray(self._variable, has_added_axis=True)
        if self._has_added_axis:
            return self._variable[index[1:]].values[None]
        return self._variable[index].values
