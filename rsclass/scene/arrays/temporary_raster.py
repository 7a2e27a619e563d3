"""Write a DataArray of classes as a temporary GeoTIFF, so that it is read and warped as a file."""

import shutil
import tempfile
import weakref
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.errors import OutputError, SceneError
from rsclass.geo.grid import MAP_TILE_SIZE, Grid
from rsclass.io.sidecars import get_sidecar_path
from rsclass.io.tiff.write import open_dataset
from rsclass.limits import MAX_CLASSES
from rsclass.scene.arrays.class_attributes import MODEL_ATTRIBUTE, parse_class_attributes
from rsclass.util.paths import TEMPORARY_RASTER_NAME, TEMPORARY_RASTER_PREFIX


class TemporaryRaster(PathLike[str]):
    """The path of a GeoTIFF copy of `array`. The file is deleted with this object."""

    def __init__(self, array: Any) -> None:
        directory = tempfile.mkdtemp(prefix=TEMPORARY_RASTER_PREFIX)
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        self.path = Path(directory, TEMPORARY_RASTER_NAME)
        image, grid = _select_image(array, self.path)
        try:
            _write_image(self.path, image, grid, _write_model(self.path, array))
        except OSError as error:
            raise OutputError(
                f"{self.path}: cannot be copied to {tempfile.gettempdir()} ({error})."
            ) from error

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)


def _select_image(array: Any, path: Path) -> tuple[Any, Grid]:
    """Return `array` with the dimensions (y, x), and its grid."""
    from rsclass.scene.arrays.coordinates import COLUMN_DIMS, ROW_DIMS, infer_grid

    if array.dtype.kind not in "biuf" or not array.size:
        raise SceneError(f"{path}: has {array.size} values of {array.dtype}; expected numbers.")
    if array.ndim < 2:
        raise SceneError(f"{path}: has the dimensions {array.dims}; expected y and x.")
    y, x = (
        next((dim for dim in array.dims if str(dim).lower() in names), default)
        for names, default in zip((ROW_DIMS, COLUMN_DIMS), array.dims[-2:])
    )
    other_dims = [dim for dim in array.dims if dim not in (y, x)]
    for dim in other_dims:
        if array.sizes[dim] != 1:
            raise SceneError(
                f"{path}: has {array.sizes[dim]} steps along {dim}; expected one layer. "
                f"Select one, as with .isel({dim}=0)."
            )
    image = array.squeeze(other_dims).transpose(y, x)
    return image, infer_grid(array, image, y, x)


def _write_model(path: Path, array: Any) -> dict[str, str]:
    """Write the model of a result of `predict` or of an opened map. Return the map's tags."""
    prefixes = ("CLASS_", "RSCLASS_")
    tags = {key: str(value) for key, value in array.attrs.items() if str(key).startswith(prefixes)}
    source_model_path = get_sidecar_path(Path(array.encoding.get("source") or path), "model")
    if MODEL_ATTRIBUTE in array.attrs:
        get_sidecar_path(path, "model").write_text(array.attrs[MODEL_ATTRIBUTE], "utf-8")
    elif source_model_path.is_file():
        shutil.copyfile(source_model_path, get_sidecar_path(path, "model"))
        # rioxarray converts a tag to a number if it can, as for the fingerprint 0123e456.
        with open_dataset(array.encoding["source"]) as dataset:
            tags |= {key: text for key, text in dataset.tags().items() if key in tags}
    else:
        tags.pop("RSCLASS_MODEL", None)
    return tags


def _write_image(path: Path, image: Any, grid: Grid, tags: dict[str, str]) -> None:
    names, colors = parse_class_attributes(image.attrs)
    dtype = np.dtype(np.uint8) if image.dtype == bool else image.dtype.newbyteorder("=")
    nodata = image.attrs.get("_FillValue", image.attrs.get("nodata"))
    if nodata is not None and (np.isnan(nodata) or image.dtype == bool):
        nodata = None
    if colors:  # restores a map that masking or a NetCDF file has converted to float
        dtype, nodata = np.dtype(np.uint8), 0
    # A dask array is computed one row of chunks at a time, so that no chunk is computed twice.
    stripe_height = max(image.chunks[0]) if image.chunks else MAP_TILE_SIZE
    profile = {"height": grid.height, "width": grid.width, "crs": grid.crs, "nodata": nodata}
    profile |= {"transform": grid.transform, "dtype": dtype, "compress": "zstd", "zstd_level": 1}
    with open_dataset(path, "w", driver="GTiff", count=1, bigtiff="IF_SAFER", **profile) as dataset:
        dataset.update_tags(**tags | {f"CLASS_{value}": name for value, name in names.items()})
        if colors:
            from PIL.ImageColor import getrgb

            dataset.write_colormap(1, {value: getrgb(color) for value, color in colors.items()})
        for window in grid.iter_windows(stripe_height, grid.width):
            values = image[window.toslices()].values
            if colors and values.dtype != dtype:
                values = _convert_to_classes(values, path)
            dataset.write(values.astype(dtype, copy=False), 1, window=window)


def _convert_to_classes(values: np.ndarray, path: Path) -> np.ndarray:
    values = np.nan_to_num(values)
    classes = values.clip(0, MAX_CLASSES).astype(np.uint8)
    if (is_illegal := classes != values).any():
        raise SceneError(
            f"{path}: contains the class value {values[is_illegal][0]}; expected integers from 0 "
            f"to {MAX_CLASSES}."
        )
    return classes
