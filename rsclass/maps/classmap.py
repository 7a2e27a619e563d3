"""Read a class raster from disk: a map, a batch's mosaic, or a reference raster."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.errors import RasterioError
from rasterio.windows import Window

from rsclass.errors import ModelError, SceneError
from rsclass.geo.area import AreaCounts, PixelAreas
from rsclass.geo.grid import Grid, get_stripe_height
from rsclass.io.paths import Location
from rsclass.io.raster import Raster
from rsclass.io.sidecars import get_sidecar_path
from rsclass.io.tiff.read import TiffBlocks
from rsclass.io.tiff.write import open_dataset
from rsclass.limits import MAX_CLASSES
from rsclass.maps.statistics import compute_model_fingerprint
from rsclass.model import Model
from rsclass.scene.arrays.temporary_raster import TemporaryRaster
from rsclass.util.in_memory import is_data_array, require_class_raster
from rsclass.util.parallel import map_in_threads
from rsclass.util.paths import StrPath

CHANGE_TAG = "RSCLASS_CHANGE"  # marks a change map; its value is the two dates

_UINT8 = np.dtype(np.uint8)
_CLASS_BAND_NAMES = ("class", "label", "classification", "landcover")


@dataclass(frozen=True, eq=False)
class ClassMap:
    """A single-band raster of class values.

    `open_map` reads the fields from the file. `ClassMap(path, grid)` is for a map that rsclass
    wrote and whose grid is known: it avoids opening the file with GDAL, which takes five times as
    long as reading a small map.
    """

    path: Path
    grid: Grid
    dtype: np.dtype = _UINT8
    nodata: float | None = 0
    tags: Mapping[str, str] = field(default_factory=dict)
    files: tuple[str, ...] = ()  # the files that GDAL reads
    raster: Raster | None = None
    band_number: int = 1
    source: StrPath | None = None  # referenced so that a TemporaryRaster is not deleted

    @classmethod
    def from_raster(cls, path: Path, raster: Raster, band_number: int = 1) -> "ClassMap":
        """Wrap one band of `raster`, without validation."""
        header = raster.header
        dtype, nodata = header.dtypes[band_number - 1], header.nodata[band_number - 1]
        return cls(path, header.grid, dtype, nodata, header.tags, header.files, raster, band_number)

    @cached_property
    def names(self) -> Mapping[int, str]:
        """The class names by value, from the CLASS_<n> tags or else as other GIS store them."""
        tagged_names = {
            int(key.removeprefix("CLASS_")): name
            for key, name in self.tags.items()
            if key.startswith("CLASS_") and key.removeprefix("CLASS_").isdecimal()
        }
        return dict(sorted(tagged_names.items())) or _read_category_names(self.path)

    @cached_property
    def _reader(self) -> TiffBlocks | Raster:
        path = os.fspath(self.path)
        return self.raster or TiffBlocks.open(path, self.dtype) or Raster(Location.from_path(path))

    def load_model(self) -> Model:
        """Load the model sidecar, which holds the legend, and verify that it matches the map."""
        model_path = get_sidecar_path(self.path, "model")
        if CHANGE_TAG in self.tags:
            raise SceneError(
                f"{self.path} is a change map; expected the map of one date. Correct that map, "
                "and pass its model to `rsclass change --model`. `change` also takes --min-area."
            )
        if "RSCLASS_MODEL" not in self.tags:
            raise SceneError(
                f"{self.path}: rsclass did not make this map; expected an RSCLASS_MODEL tag."
            )
        if not model_path.exists():
            raise ModelError(
                f"{self.path}: its model {model_path.name} is missing. "
                "Copy it to the map's directory."
            )
        model = Model.load(model_path)
        if compute_model_fingerprint(model) != self.tags["RSCLASS_MODEL"]:
            raise ModelError(
                f"{model_path} is not the model that {self.path.name} was made with. "
                "Restore that model, or classify again."
            )
        return model

    def iter_windows(self) -> Iterator[Window]:
        """Yield full-width windows of `get_stripe_height` rows, from the top down."""
        return self.grid.iter_windows(get_stripe_height(self.grid.width), self.grid.width)

    def read(self, window: Window) -> np.ndarray:
        """Read class values as uint8, with 0 for nodata."""
        raw_values = self.read_raw(window)
        if self.dtype == np.uint8 and not self.nodata:
            return raw_values
        is_valid = (raw_values != self.nodata) & ~np.isnan(raw_values)
        values, min_value = raw_values[is_valid], 1 if self.nodata else 0
        is_illegal = (values < min_value) | (values > MAX_CLASSES) | (values % 1 != 0)
        if is_illegal.any():
            raise SceneError(
                f"{self.path}: contains the class value {values[is_illegal][0]}; expected "
                f"integers from 1 to {MAX_CLASSES}. Pass a map that rsclass wrote."
            )
        return np.where(is_valid, raw_values, 0).astype(np.uint8)

    def read_raw(self, window: Window) -> np.ndarray:
        """Read the values in the data type of the file."""
        raw_values = np.empty((1, window.height, window.width), self.dtype)
        self._reader.read([self.band_number], window, raw_values)
        return raw_values[0]


def open_map(source: Any) -> ClassMap:
    """Open a class raster from a path or a DataArray."""
    require_class_raster("The map", source)
    path = TemporaryRaster(source) if is_data_array(source) else source
    return replace(_open_file(path), source=path)


def _open_file(path: StrPath) -> ClassMap:
    """Open a local raster that has a single band, or one band that is named like "label"."""
    path = Path(path)
    if not path.exists():
        raise SceneError(f"{path}: no such file. Check the path.")
    raster = Raster(Location.from_path(os.fspath(path)))
    band_count = len(raster.header.dtypes)
    numbers = [
        band.number for band in raster.header.bands if band.name.lower() in _CLASS_BAND_NAMES
    ]
    if band_count != 1 and len(numbers) != 1:
        raise SceneError(f"{path}: has {band_count} bands; expected one band of classes.")
    return ClassMap.from_raster(path, raster, *numbers)


def measure_map(class_map: ClassMap, areas: PixelAreas, thread_count: int) -> list[AreaCounts]:
    """Count the pixels and area of each class, for each window of `iter_windows`."""

    def measure_window(window: Window) -> AreaCounts:
        return areas.measure_codes(window, class_map.read(window))

    return list(map_in_threads(measure_window, class_map.iter_windows(), thread_count))


@contextlib.contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert the errors of a direct rasterio call to a SceneError that names `path`."""
    try:
        yield
    except (RasterioError, OSError) as error:
        cause = " ".join(str(error.__cause__ or error).split()).rstrip(".")
        raise SceneError(f"{path}: cannot be read as a raster ({cause}).") from error


def _read_category_names(path: Path) -> dict[int, str]:
    """Read GDAL's category names or attribute table, which rasterio exposes only in a VRT copy."""
    import rasterio.shutil

    from rsclass.io.class_names import parse_class_names, read_value_attribute_table

    with (
        translate_read_errors(path),
        open_dataset(path) as dataset,
        rasterio.MemoryFile(ext="vrt") as vrt_file,
    ):
        rasterio.shutil.copy(dataset, vrt_file.name, driver="VRT")
        text = vrt_file.read().decode("utf-8", "replace")
    return parse_class_names(text) or read_value_attribute_table(path)
