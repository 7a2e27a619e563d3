"""One raster file, read through GDAL or block by block."""

import copy
import math
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import rasterio
from rasterio.enums import Interleaving
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.io.handles import HandlePool
from rsclass.io.http import describe_status
from rsclass.io.metadata import READ_ERRORS, Header, read_header
from rsclass.io.paths import FileSignature, Location, get_file_signature
from rsclass.io.tiff.read import IrregularBlockError
from rsclass.io.vsi import clear_remote_cache, read_virtual_file
from rsclass.util.memory import raise_malloc_thresholds

# Rasters without georeferencing are valid input. This filter must be global, and installed before
# any thread starts: worker threads open datasets, and `catch_warnings` is not thread-safe.
warnings.filterwarnings("ignore", "Dataset has no geotransform", NotGeoreferencedWarning)

_GDAL_OPTIONS = {
    "GDAL_NUM_THREADS": "1",  # rsclass manages threads; GDAL's workers can suppress errors
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # listing 10,000 tiles on every open is slow
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # otherwise a truncated JPEG is padded with grey
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # YES suppresses the error for a truncated PNG
    "GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS": "YES",  # otherwise xarray's x, y axes are flipped
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",  # YES writes a file in the archive's directory
}
_REMOTE_GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_CONNECTTIMEOUT": "20",
    "GDAL_HTTP_LOW_SPEED_TIME": "60",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "0.5",
}
# GDAL retries HTTP 429 and 5xx, but neither a dropped connection nor a truncated response.
_RETRY_DELAYS_SECONDS = (0.1, 0.4, 1.0)
_REJECTION_STATUSES = (400, 401, 403)
_HTTP_STATUS = re.compile(r"(?:response[ _]code|HTTP error code)\D{0,3}([45]\d\d)")
_DERIVED_SIDECAR_SUFFIXES = (".aux.xml", ".ovr")  # a GIS may update these during a run
_SEQUENTIAL_DRIVERS = ("JPEG", "PNG")  # after reopening, decoding restarts at the first row

Result = TypeVar("Result")


class Raster:
    """A lazily opened raster. It is picklable, and reads are thread-safe."""

    def __init__(self, location: Location) -> None:
        raise_malloc_thresholds()
        self.location, self.label = location, location.label
        self._handles = HandlePool()
        self._header: Header | None = None
        self._file_signatures: dict[str, FileSignature | None] = {}  # when the header was read
        self._reads_remote_sidecars = False
        self._signed_path_hash = 0  # a pickled raster must not contain the token

    @property
    def header(self) -> Header:
        if self._header is None:
            self._record_file_signatures([self.location.file] if self.location.file else [])
            header = self._call_gdal("cannot be opened as a raster", self._read_header)
            if self.location.is_remote and not (header.grid.crs and header.grid.transform):
                # Probing for sidecars takes many requests, so other rasters are opened without it.
                self._reads_remote_sidecars = True
                header = self._call_gdal("cannot be opened as a raster", self._read_header)
            self._record_file_signatures(header.files)
            self._header = header
        return self._header

    def _read_header(self) -> Header:
        with self._open_dataset() as dataset:
            try:
                return read_header(dataset, self.location)
            except (ValueError, KeyError, TypeError) as error:  # from malformed tags
                raise self._create_error("has a damaged header", error) from None

    def _record_file_signatures(self, paths: Sequence[str]) -> None:
        for path in paths:
            if not self._file_signatures.get(path) and not path.endswith(_DERIVED_SIDECAR_SUFFIXES):
                self._file_signatures[path] = get_file_signature(path)

    @contextmanager
    def _detect_modification(self) -> Iterator[None]:
        """Raise after a successful or failed read if a file no longer matches the header."""
        try:
            yield
        finally:
            for path, signature in self._file_signatures.items():
                if get_file_signature(path) not in (signature, None):
                    raise SceneError(
                        f"{self.label}: {os.path.basename(path)} has changed since it was opened. "
                        "Run again when nothing is writing to it."
                    ) from None

    def override_grid(self, grid: Grid) -> None:
        self._header = replace(self.header, grid=grid)

    def with_grid(self, grid: Grid) -> "Raster":
        """Return a copy that has the same pixels and the georeferencing of `grid`."""
        raster = copy.copy(self)
        raster.override_grid(grid)
        return raster

    @property
    def is_expensive_to_read(self) -> bool:
        """Whether reading a block is slow enough to justify a larger cache."""
        return self.location.is_remote or self.header.driver.startswith("JP2")

    def read(self, band_numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        """Fill the C-contiguous `out` (bands, rows, cols) with the 1-based `band_numbers`."""
        blocks = self.header.blocks
        if blocks and out.dtype != blocks.dtype:
            stored = np.empty(out.shape, blocks.dtype)
            self.read(band_numbers, window, stored)
            out[...] = stored
            return
        with self._detect_modification():
            if blocks:
                try:
                    blocks.read(band_numbers, window, out)
                    return
                except IrregularBlockError:
                    pass  # GDAL either tolerates the block or reports it
                except READ_ERRORS as error:
                    raise self._create_error("cannot be read", error) from None
            self._call_gdal("cannot be read", lambda: self._read_dataset(band_numbers, window, out))

    def _read_dataset(self, band_numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        with self._acquire_dataset(window, len(band_numbers)) as dataset:
            if len(set(self.header.dtypes)) == 1:
                dataset.read(list(band_numbers), window=window, out=out)
            else:
                for band_number, plane in zip(band_numbers, out):
                    dataset.read(band_number, window=window, out=plane)

    def read_mask(self, band_number: int, window: Window) -> np.ndarray:
        def read_dataset_mask() -> np.ndarray:
            with self._acquire_dataset(window, 1) as dataset:
                return dataset.read_masks(band_number, window=window)

        with self._detect_modification():
            return self._call_gdal("cannot be read", read_dataset_mask)

    def sample_patches(self, band_number: int, patch_size: int = 128) -> np.ndarray:
        """Return a band's values in five patches, whose positions do not depend on the layout."""
        grid, patches = self.header.grid, []
        rows, cols = min(patch_size, grid.height), min(patch_size, grid.width)
        for row_sixths, col_sixths in ((3, 3), (1, 1), (1, 5), (5, 1), (5, 5)):
            top, left = (
                (grid.height - rows) * row_sixths // 6,
                (grid.width - cols) * col_sixths // 6,
            )
            patches.append(np.empty((1, rows, cols), self.header.dtypes[band_number - 1]))
            self.read([band_number], Window(left, top, cols, rows), patches[-1])
        return np.concatenate(patches).ravel()

    def measure_blocks(self, blocks: Sequence[tuple[int, int]]) -> int:
        """Return the stored bytes of the (row, column) blocks. Only a TIFF's size is exact."""
        header = self.header
        if header.driver != "GTiff":
            block_bytes = math.prod(header.block_shape) * sum(d.itemsize for d in header.dtypes)
            return len(blocks) * block_bytes // (2 if header.is_compressed else 1)

        def read_block_sizes() -> int:
            with self._handles.acquire(self._open_dataset, 0) as dataset:
                bands = [1] if dataset.interleaving is Interleaving.pixel else dataset.indexes
                return sum(
                    int(dataset.get_tag_item(f"BLOCK_SIZE_{col}_{row}", "TIFF", band) or 0)
                    for band in bands
                    for row, col in blocks
                )

        return self._call_gdal("cannot be read", read_block_sizes)

    def _open_dataset(self) -> Any:
        return rasterio.open(self.location.sign_path())

    @contextmanager
    def _acquire_dataset(self, window: Window, band_count: int) -> Iterator[Any]:
        header = self.header
        rows, cols = header.block_shape
        pixel_count = -(-window.height // rows) * rows * -(-window.width // cols) * cols
        # GDAL caches every band of an interleaved block, including unrequested bands.
        cache_bytes = pixel_count * max(band_count, len(header.dtypes)) * header.dtypes[0].itemsize
        if header.driver in _SEQUENTIAL_DRIVERS or ".gz}" in self.location.path:
            cache_bytes //= 6
        with self._handles.acquire(self._open_dataset, cache_bytes) as dataset:
            yield dataset

    def _call_gdal(self, problem: str, operation: Callable[[], Result]) -> Result:
        if self.location.signer:
            path_hash = hash(self.location.sign_path())
            if path_hash != self._signed_path_hash:
                self._handles.close()  # they were opened with an expired token
                self._signed_path_hash = path_hash
        try:
            with _create_gdal_environment(self.location, self._reads_remote_sidecars):
                return _retry_remote_operation(self.location, operation, self._handles.close)
        except READ_ERRORS as error:
            # The cause is not chained, because its message may contain a signed URL.
            raise self._create_error(problem, error) from None

    def _create_error(self, problem: str, error: BaseException) -> SceneError:
        file = self.location.file
        if file and not os.path.exists(file):
            return SceneError(f"{self.label}: no such file or directory. Check the path.")
        if file and not os.access(file, os.R_OK):
            return SceneError(f"{self.label}: permission to read it is denied.")
        while error.__cause__:
            error = error.__cause__
        cause = (
            self.location.redact_message(error).replace(f"'{self.location.path}' ", "").rstrip(".")
        )
        remedy = "Check that it is imagery, and copy or download it again if it is damaged."
        if self.location.is_remote:
            status = _find_http_status(error)
            cause = describe_status(status) if status else cause
            remedy = "Check the URL, the server and the connection, and run again."
            if status in _REJECTION_STATUSES or re.search("credential|denied|AWS_", cause, re.I):
                remedy = "Check the URL, and that its signature or your credentials are valid."
        return SceneError(f"{self.label}: {problem} ({cause[:200]}). {remedy}")


class WarpedRaster(Raster):
    """A one-band raster warped to `grid` by nearest neighbour, with 0 outside its extent."""

    def __init__(self, source: Raster, grid: Grid) -> None:
        super().__init__(source.location)
        self._source_transform = source.header.grid.transform
        self._file_signatures = source._file_signatures
        self._reads_remote_sidecars = source._reads_remote_sidecars
        self._header = replace(
            source.header, grid=grid, block_shape=(1, 1), is_compressed=False, blocks=None
        )

    def _open_dataset(self) -> Any:
        from rasterio.vrt import WarpedVRT

        grid = self.header.grid
        # GDAL's approximate transformer would make the result depend on the window.
        return WarpedVRT(
            super()._open_dataset(),
            src_transform=self._source_transform,
            crs=grid.crs,
            transform=grid.transform,
            width=grid.width,
            height=grid.height,
            tolerance=1e-9,
        )


def read_remote_file(location: Location, max_bytes: int) -> bytes:
    """Read the first `max_bytes` of an object in a bucket, with GDAL's credentials."""
    with _create_gdal_environment(location):
        return _retry_remote_operation(
            location, lambda: read_virtual_file(location.path, max_bytes)
        )


def _retry_remote_operation(
    location: Location,
    operation: Callable[[], Result],
    close_handles: Callable[[], None] = lambda: None,
) -> Result:
    """Call `operation`, and for a remote file repeat it after an error without an HTTP status.

    It is also repeated if the signature of the URL can be renewed.
    """
    delays = iter(_RETRY_DELAYS_SECONDS if location.is_remote else ())
    while True:
        path = location.sign_path()
        try:
            return operation()
        except READ_ERRORS as error:
            if location.is_remote:
                clear_remote_cache(path)
            status = _find_http_status(error)
            if location.signer and status in (None, *_REJECTION_STATUSES):
                close_handles()  # they may have an older signature than `path`
                if "?" in location.sign_path(rejected_path=path):
                    status = None
            if status or (delay := next(delays, None)) is None:
                raise
        time.sleep(delay)


def _find_http_status(error: BaseException | None) -> int | None:
    while error:
        if match := _HTTP_STATUS.search(str(error)):
            return int(match[1])
        error = error.__cause__
    return None


def _create_gdal_environment(
    location: Location, reads_sidecars: bool = False
) -> AbstractContextManager[Any]:
    """Return the GDAL options for one call. The user's network options take precedence."""
    options = dict(_GDAL_OPTIONS)
    if location.is_remote:
        user_options = {**os.environ, **(rasterio.env.getenv() if rasterio.env.hasenv() else {})}
        options |= {
            key: user_options.get(key, value) for key, value in _REMOTE_GDAL_OPTIONS.items()
        }
    if reads_sidecars:
        options["GDAL_DISABLE_READDIR_ON_OPEN"] = "TRUE"
    return rasterio.Env(**options)
