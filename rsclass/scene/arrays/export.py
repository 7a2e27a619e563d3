"""Export the pixels of a scene as an xarray or dask array."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np
import xarray as xr
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.errors import RsclassError
from rsclass.geo.grid import Grid
from rsclass.scene.arrays.coordinates import build_coordinates, write_georeferencing
from rsclass.util.parallel import count_available_cores, map_in_threads


def build_data_array(
    read_values: Callable[[Window], np.ndarray],
    grid: Grid,
    bands: Sequence[Band],
    chunk_shape: tuple[int, int],
    name: str,
    date: str | None,
    lazy: bool,
) -> xr.DataArray:
    """Build the result of `Scene.to_xarray`. Scene imports this module, so it passes its fields."""
    shape = len(bands), *grid.shape
    if lazy:
        values = build_dask_array(read_values, shape, chunk_shape, np.float32)
    else:
        values = np.empty(shape, np.float32)

        def fill_window(window: Window) -> None:
            values[:, *window.toslices()] = read_values(window)

        windows = grid.iter_windows(*chunk_shape)
        list(map_in_threads(fill_window, windows, count_available_cores()))
    coords = build_coordinates(grid) | {"band": [band.label for band in bands]}
    if date:
        coords["time"] = np.datetime64(date, "ns")
    attrs: dict[str, Any] = {"_FillValue": np.nan}
    units = {band.units for band in bands}
    if len(units) == 1 and None not in units:
        attrs["units"] = units.pop()
    array = xr.DataArray(values, coords, ("band", "y", "x"), name, attrs)
    return write_georeferencing(array, grid)


def build_dask_array(
    compute_window: Callable[[Window], np.ndarray],
    shape: tuple[int, ...],
    chunk_shape: tuple[int, int],
    dtype: type,
) -> Any:
    """Build an array that is chunked along its last two axes, and computed window by window."""
    try:
        import dask.array as da
    except ImportError:
        raise RsclassError("A lazy array needs dask. Run: pip install 'rsclass[dask]'") from None
    chunks = da.core.normalize_chunks((*shape[:-2], *chunk_shape), shape)
    meta: np.ndarray = np.empty((0,) * len(shape), dtype)
    name = f"rsclass-{uuid4().hex}"  # without a name, dask would hash the scene
    return da.map_blocks(
        partial(_compute_chunk, compute_window), chunks=chunks, meta=meta, dtype=dtype, name=name
    )


def _compute_chunk(
    compute_window: Callable[[Window], np.ndarray], block_info: Any = None
) -> np.ndarray:
    """Convert the location of a dask chunk to a window, and compute it."""
    return compute_window(Window.from_slices(*block_info[None]["array-location"][-2:]))
