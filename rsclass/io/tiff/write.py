"""Write tiled DEFLATE GeoTIFFs.

GDAL writes the header and TileWriter appends the tiles. That is three times as fast as writing
through GDAL, and a full disk always raises an error, which GDAL does not guarantee.
"""

import uuid
import warnings
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from isal import isal_zlib
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile

from rsclass.geo.grid import MAP_TILE_SIZE, Grid, get_stripe_height
from rsclass.io.tiff import directory as tiff
from rsclass.io.tiff.header_template import write_cached_header
from rsclass.util.tile_spool import TileSpool

_MAX_CLASSIC_TIFF_BYTES = 2_500_000_000
_SPOOL_READ_WIDTH = 64 * MAP_TILE_SIZE


class TileWriter:
    """Writes a raster from top to bottom, in full-width stripes from a StripeAssembler."""

    def __init__(self, path: Path, width: int) -> None:
        self._file = open(path, "r+b")  # noqa: SIM115 (closed by __exit__)
        self._width = width
        self._tile_sizes, self._tile_indices = array("q"), array("q")  # in the order of the file
        self._spool: TileSpool | None = None  # an incomplete row of tiles, of a very wide raster
        self._spooled_row_count = 0
        fields = tiff.read_first_directory(self._file)
        self._index_fields = fields[tiff.TILE_OFFSETS], fields[tiff.TILE_SIZES]
        self._data_offset = self._file.seek(0, 2)

    def __enter__(self) -> "TileWriter":
        return self

    def write(self, stripe: np.ndarray) -> None:
        if get_stripe_height(self._width) == MAP_TILE_SIZE:
            self._write_tiles(stripe)
            return
        while len(stripe):
            rows, stripe = np.split(stripe, [MAP_TILE_SIZE - self._spooled_row_count])
            self._spool = self._spool or TileSpool(rows.dtype)
            self._spool.add(self._spooled_row_count, 0, rows)
            self._spooled_row_count += len(rows)
            if self._spooled_row_count == MAP_TILE_SIZE:
                self._flush_spool()

    def _flush_spool(self) -> None:
        if self._spool:
            for left in range(0, self._width, _SPOOL_READ_WIDTH):
                width = min(_SPOOL_READ_WIDTH, self._width - left)
                self._write_tiles(self._spool.read(0, left, MAP_TILE_SIZE, width))
        self._spool, self._spooled_row_count = None, 0

    def _write_tiles(self, stripe: np.ndarray) -> None:
        self.append_tiles(compress_tiles(stripe), len(self._tile_sizes))

    def append_tiles(self, tiles: Sequence[bytes], first_index: int) -> None:
        """Write consecutive tiles from `compress_tiles`, at any position in the TIFF's index."""
        self._tile_sizes.extend(map(len, tiles))
        self._tile_indices.extend(range(first_index, first_index + len(tiles)))
        self._file.write(b"".join(tiles))

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._file:
            if error_type:
                return
            self._flush_spool()
            sizes = np.array(self._tile_sizes)
            offsets = self._data_offset + sizes.cumsum() - sizes
            order = np.argsort(self._tile_indices)
            for field, values in zip(self._index_fields, (offsets[order], sizes[order])):
                if len(values) != field.value_count or values.max() > np.iinfo(field.dtype).max:
                    raise OSError("the tile count or offsets do not fit the TIFF header")
                self._file.seek(field.position)
                self._file.write(values.astype(field.dtype).tobytes())


def compress_tiles(stripe: np.ndarray) -> list[bytes]:
    """Compress up to MAP_TILE_SIZE rows as a row of tiles."""
    # Level 1 is a seventh smaller than level 0, but its output depends on memory addresses.
    # It is used only for floating-point data, which needs it.
    tiles, level = [], int(stripe.dtype.kind == "f")
    for left in range(0, stripe.shape[1], MAP_TILE_SIZE):
        tile = stripe[:, left : left + MAP_TILE_SIZE]
        if tile.shape != (MAP_TILE_SIZE, MAP_TILE_SIZE):
            padded = np.zeros((MAP_TILE_SIZE, MAP_TILE_SIZE), stripe.dtype)
            padded[: tile.shape[0], : tile.shape[1]] = tile
            tile = padded
        tiles.append(isal_zlib.compress(np.ascontiguousarray(tile).data, level))
    return tiles


def create_class_map(
    path: Path,
    grid: Grid,
    classes: Sequence[tuple[int, str, tuple[int, int, int]]],
    tags: Mapping[str, str],
) -> TileWriter:
    """Create a uint8 map with nodata 0. `classes` holds the (value, name, RGB) of each class."""

    def write_header() -> None:
        colours = {value: (*rgb, 255) for value, _, rgb in classes}
        with _create_header(path, grid, "uint8", 0) as header:
            header.write_colormap(1, {0: (0, 0, 0, 0)} | colours)
            header.set_band_description(1, "class")
            header.update_tags(**tags, **{f"CLASS_{value}": name for value, name, _ in classes})

    write_cached_header(path, grid, tags, tuple(classes), write_header)
    return TileWriter(path, grid.width)


def create_float_layer(
    path: Path, grid: Grid, description: str, tags: Mapping[str, str]
) -> TileWriter:
    with _create_header(path, grid, "float32", np.nan) as header:
        header.set_band_description(1, description)
        header.update_tags(**tags)
    return TileWriter(path, grid.width)


def create_image(
    path: Path, grid: Grid, bands: Sequence[tuple[str, str | None]], tags: Mapping[str, str]
) -> TileWriter:
    """Create a float32 raster that is indexed band by band. `bands` are (description, units)."""
    with _create_header(path, grid, "float32", np.nan, len(bands)) as header:
        header.descriptions, header.units = zip(*bands)
        header.update_tags(**tags)
    return TileWriter(path, grid.width)


@contextmanager
def _create_header(
    path: Path, grid: Grid, dtype: str, nodata: float, band_count: int = 1
) -> Iterator[Any]:
    """Build a header in memory and copy it to `path`: on a full disk libtiff prints to stderr."""
    directory = uuid.uuid4().hex
    with (
        MemoryFile(dirname=directory, filename="header.tif") as tiff_file,
        MemoryFile(dirname=directory, filename="header.tif.aux.xml") as aux_file,
    ):
        with _open_new_dataset(tiff_file.name, grid, dtype, nodata, band_count) as header:
            yield header
        path.write_bytes(tiff_file.getbuffer())
        if len(aux_file):  # a CRS that GeoTIFF cannot store
            Path(f"{path}.aux.xml").write_bytes(aux_file.getbuffer())


def _open_new_dataset(path: str, grid: Grid, dtype: str, nodata: float, band_count: int) -> Any:
    is_bigtiff = band_count * grid.pixel_count * np.dtype(dtype).itemsize > _MAX_CLASSIC_TIFF_BYTES
    return open_dataset(
        path,
        "w",
        driver="GTiff",
        count=band_count,
        interleave="band" if band_count > 1 else "pixel",
        dtype=dtype,
        nodata=nodata,
        tiled=True,
        blockxsize=MAP_TILE_SIZE,
        blockysize=MAP_TILE_SIZE,
        compress="deflate",
        sparse_ok=True,
        endianness="little",
        bigtiff="yes" if is_bigtiff else "no",
        **grid.profile,
    )


def open_dataset(path: Path | str, mode: str = "r", **profile: Any) -> Any:
    """Open a dataset without NotGeoreferencedWarning, which was already logged for the input."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(path, mode, **profile)
