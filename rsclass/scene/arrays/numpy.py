"""Open arrays as scenes. They are adapted to Raster, so every read option acts as on a file."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.bands.roles import create_band
from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.io.metadata import Header, validate_grid_size
from rsclass.io.paths import Location
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.arrays import ARRAY_LABEL
from rsclass.scene.assemble import assemble_scene
from rsclass.scene.base import Scene
from rsclass.scene.contents import Layer, SceneContents

_MAX_MULTISPECTRAL_BANDS, _MAX_HYPERSPECTRAL_BANDS = 32, 512  # approximate


@dataclass(frozen=True, eq=False)
class Cube:
    """The bands that are stored in one three-dimensional array."""

    pixels: Any  # numpy, dask, or an xarray Variable that reads a file when indexed
    axes: tuple[int, int, int]  # the axes of the bands, rows and columns
    bands: tuple[Band, ...]
    nodata: tuple[float | None, ...]
    block_shape: tuple[int, int] | None = None  # None if the array is in memory
    is_masked: bool = False  # whether its chunks may be masked arrays

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[self.axes[1]], self.pixels.shape[self.axes[2]]

    def read(self, band_indices: slice | list[int], window: Window) -> np.ndarray:
        """Return the values of a window as (bands, rows, cols)."""
        indexers = dict(zip(self.axes, (band_indices, *window.toslices())))
        try:
            values = _load_array(self.pixels[indexers[0], indexers[1], indexers[2]])
        except OSError as error:
            # The cause is neither chained nor quoted, since it may contain a signed URL.
            raise SceneError(
                f"{ARRAY_LABEL}: its source file cannot be read ({type(error).__name__}) near row "
                f"{window.row_off}, column {window.col_off}. Check that it exists and is complete."
            ) from None
        if not self.is_masked and np.ma.is_masked(values):
            raise SceneError(
                f"{ARRAY_LABEL}: its chunks are masked arrays, but its dask metadata is not. "
                "Pass dask.array.ma.masked_array(array)."
            )
        return values.transpose(self.axes)

    def split_masked_bands(self) -> tuple["Cube", ...]:
        """Split a masked array into one cube for each band, since a Raster has only one mask."""
        if not _is_masked_array(self.pixels):
            return (self,)
        planes = self.pixels.transpose(self.axes)
        return tuple(
            replace(
                self,
                pixels=planes[index : index + 1],
                axes=(0, 1, 2),
                bands=(band,),
                nodata=(self.nodata[index],),
                is_masked=True,
            )
            for index, band in enumerate(self.bands)
        )


@dataclass(frozen=True, eq=False)
class Imagery:
    """The arrays of one acquisition, before any read option is applied."""

    cubes: tuple[Cube, ...]
    grid: Grid
    name: str = "array"
    date: str | None = None
    files: tuple[str, ...] = ()  # from which the arrays were opened

    @property
    def is_lazy(self) -> bool:
        return any(is_dask(cube.pixels) for cube in self.cubes)

    def build_contents(self) -> SceneContents:
        validate_grid_size(ARRAY_LABEL, *self.grid.shape)
        layers = []
        for cube in self.cubes:
            raster = _CubeRaster(cube, self.grid)
            layers += [Layer(band, raster, number) for number, band in enumerate(cube.bands, 1)]
        return SceneContents(layers, (), self.files, self.date)


def open_imagery(acquisitions: Sequence[Imagery], options: ReadOptions) -> Scene:
    """Open one acquisition as a scene, or several with their bands stacked."""
    contents = [imagery.build_contents() for imagery in acquisitions]
    return assemble_scene(acquisitions[0].name, ARRAY_LABEL, contents, options)


def is_array(source: Any) -> bool:
    return isinstance(source, np.ndarray) or is_dask(source) or is_xarray(source)


def is_xarray(source: Any) -> bool:
    module = sys.modules.get("xarray")  # avoids the import: without it, no instance can exist
    return bool(module and isinstance(source, module.DataArray | module.Dataset))


def is_dask(source: Any) -> bool:
    module = sys.modules.get("dask.array")
    return bool(module and isinstance(source, module.Array))


def _is_masked_array(pixels: Any) -> bool:
    if is_dask(pixels):
        from dask.array.utils import meta_from_array

        pixels = meta_from_array(pixels)
    return isinstance(pixels, np.ma.MaskedArray)


def _load_array(array: Any) -> np.ndarray:
    if is_dask(array):
        from dask.base import get_scheduler

        # Synchronous by default, since rsclass's threads already use every core.
        array = array.compute(scheduler=get_scheduler() or "synchronous")
    return np.asanyarray(array)


def wrap_array(pixels: Any, band_count: int | None = None) -> Imagery:
    """Wrap a numpy or dask array, which has neither band names nor georeferencing."""
    axes = (0, 1, 2)
    if pixels.ndim == 2:
        pixels = pixels[None]
    elif not is_band_axis_first(pixels.shape, band_count):
        axes = (2, 0, 1)
    bands = tuple(create_band(None, number) for number in range(1, pixels.shape[axes[0]] + 1))
    cube = Cube(pixels, axes, bands, (None,) * len(bands), get_dask_chunk_shape(pixels, axes))
    return Imagery(cube.split_masked_bands(), Grid(*cube.shape))


def is_band_axis_first(shape: Sequence[int], band_count: int | None) -> bool:
    """Distinguish (bands, rows, cols) from (rows, cols, bands). Raise if it is ambiguous."""
    if len(shape) != 3:
        raise SceneError(
            f"{ARRAY_LABEL}: its shape is {tuple(shape)}; expected (bands, rows, cols) or "
            "(rows, cols)."
        )
    if not all(shape):
        raise SceneError(f"{ARRAY_LABEL} is empty: its shape is {tuple(shape)}.")
    first, middle, last = shape
    if (first == band_count) != (last == band_count):
        return first == band_count
    is_first_plausible = _is_plausible_band_axis(first, middle, last)
    if is_first_plausible != _is_plausible_band_axis(last, middle, first):
        return is_first_plausible
    raise SceneError(
        f"{ARRAY_LABEL}: its shape {tuple(shape)} does not show which axis holds the bands. "
        "Pass xarray.DataArray(array, dims=...) with dims named band, y and x."
    )


def _is_plausible_band_axis(size: int, middle_size: int, opposite_size: int) -> bool:
    if middle_size == opposite_size:  # a square image
        is_hyperspectral = _MAX_MULTISPECTRAL_BANDS < middle_size < size <= _MAX_HYPERSPECTRAL_BANDS
        return size < middle_size or is_hyperspectral
    if size == middle_size or 2 * size > opposite_size:
        return False
    band_limits = _MAX_MULTISPECTRAL_BANDS, _MAX_HYPERSPECTRAL_BANDS
    return any(size <= limit < opposite_size for limit in band_limits)


def get_dask_chunk_shape(pixels: Any, axes: tuple[int, int, int]) -> tuple[int, int] | None:
    return (pixels.chunksize[axes[1]], pixels.chunksize[axes[2]]) if is_dask(pixels) else None


class _CubeRaster(Raster):
    """Adapts a Cube to the Raster interface."""

    def __init__(self, cube: Cube, grid: Grid) -> None:
        super().__init__(Location(ARRAY_LABEL, ARRAY_LABEL))
        self._cube, band_count = cube, len(cube.bands)
        if not band_count * grid.pixel_count:
            raise SceneError(f"{ARRAY_LABEL} is empty: its shape is {(band_count, *grid.shape)}.")
        self._header = Header(
            driver="array",
            grid=grid,
            bands=cube.bands,
            dtypes=(_get_kernel_dtype(cube.pixels.dtype),) * band_count,
            nodata=cube.nodata,
            colour_interpretations=(),
            has_mask=cube.is_masked,
            block_shape=cube.block_shape or (1, grid.width),
            is_compressed=cube.block_shape is not None,
            blocks=None,
            files=(),
            tags={},
            variables=(),
        )

    def read(self, band_numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        indices = [number - 1 for number in band_numbers]
        start, stop = indices[0], indices[0] + len(indices)
        # A slice gives a view, where a list of indices would copy.
        indexer = slice(start, stop) if indices == list(range(start, stop)) else indices
        with np.errstate(invalid="ignore"):  # a quality band may be floating-point, with NaN
            np.copyto(out, self._cube.read(indexer, window), casting="unsafe")

    def read_mask(self, band_number: int, window: Window) -> np.ndarray:
        return ~np.ma.getmaskarray(self._cube.read(slice(0, 1), window))[0]


def _get_kernel_dtype(dtype: np.dtype) -> np.dtype:
    """Return the type to which values of `dtype` are converted for the kernels."""
    if dtype.kind not in "biuf":
        raise SceneError(f"{ARRAY_LABEL}: its dtype is {dtype}; expected real numbers.")
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")
