"""A cache of decoded tiles, with a memory tier and a disk tier."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import product
from typing import IO, NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.util.memory import BUFFER_BYTES, acquire_buffer, release_buffers

Tile = Sequence[np.ndarray]  # C-contiguous arrays whose last two axes are rows and columns
TileOrigin = tuple[int, int]  # the first row and column

MAX_DISK_BYTES = 8 << 30
DEFAULT_LRU_BYTES, MAX_LRU_BYTES = 64 << 20, 256 << 20
_MAX_COPIED_BYTES = BUFFER_BYTES // 4  # a larger array would waste much of a buffer
_ALIGNMENT_BYTES = 64
# The cache that holds the LRU tiles of all others, and its capacity. See `TileCache.share_lru`.
_shared_lru: ContextVar[tuple["TileCache", int] | None] = ContextVar("shared_lru", default=None)


def get_disk_quota(directory: str | os.PathLike[str]) -> int:
    """Return the number of bytes that a cache may write to the file system of `directory`."""
    return min(MAX_DISK_BYTES, shutil.disk_usage(directory).free // 4)


class TemporaryFileTier:
    """A disk tier in one anonymous file, which disappears even if the process is killed."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._free_bytes = MAX_DISK_BYTES
        self._index: dict[TileOrigin, tuple[int, list[tuple[tuple[int, ...], np.dtype]]]] = {}
        self._lock = threading.Lock()

    def store(self, origin: TileOrigin, tile: Tile) -> None:
        tile_bytes = sum(array.nbytes for array in tile)
        with self._lock, contextlib.suppress(OSError):  # the tile will be decoded again
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (see `close`)
                self._free_bytes = get_disk_quota(tempfile.gettempdir())
            if tile_bytes <= self._free_bytes:
                self._free_bytes -= tile_bytes
                offset = self._file.seek(0, os.SEEK_END)
                if sum(self._file.write(array.data) for array in tile) == tile_bytes:
                    self._index[origin] = offset, [(array.shape, array.dtype) for array in tile]

    def load(self, origin: TileOrigin, remove: bool) -> Tile | None:
        """Read a tile. `remove` has no effect: the file is freed only by `close`."""
        if self._file is None or origin not in self._index:
            return None
        offset, layouts = self._index[origin]
        tile = [np.empty(shape, dtype) for shape, dtype in layouts]
        with self._lock:
            self._file.seek(offset)
            for array in tile:
                self._file.readinto(array)  # type: ignore[attr-defined]
        return tile

    def close(self) -> None:
        if self._file:
            self._file.close()


class DirectoryTier(NamedTuple):
    """A disk tier with one file for each tile, which several processes can share."""

    path_prefix: str
    min_free_bytes: int  # of the file system

    def store(self, origin: TileOrigin, tile: Tile) -> None:
        with contextlib.suppress(OSError):  # the tile will be decoded again
            if shutil.disk_usage(os.path.dirname(self.path_prefix)).free > self.min_free_bytes:
                with open(f"{self.path_prefix} {origin}", "xb") as file:
                    for array in (np.array(len(tile)), *tile):
                        np.save(file, array)

    def load(self, origin: TileOrigin, remove: bool) -> Tile | None:
        try:
            with open(f"{self.path_prefix} {origin}", "rb") as file:
                tile = [np.load(file) for _ in range(np.load(file))]
            if remove:
                os.unlink(file.name)
        except (OSError, ValueError, EOFError):  # absent, or not completely written
            return None
        return tile


class TileSource(NamedTuple):
    """A tiled raster or scene from which `TileCache.read_window` assembles windows."""

    key: Hashable  # distinguishes the sources that share a cache
    grid: Grid
    tile_shape: tuple[int, int]
    decode_tile: Callable[[Window], Tile]
    max_lru_bytes: int
    has_overlapping_windows: bool = False  # if so, a tile that one window covers is cached too


@dataclass
class _LruEntry:
    byte_count: int
    tile: Tile | None = None  # None while it is being decoded
    lock: threading.Lock = field(default_factory=threading.Lock)


class TileCache:
    """Decoded tiles, keyed by their origin. Thread-safe, and empty after pickling.

    `store` pins a tile for a later pass over the scene: in memory up to `max_pinned_bytes`, and
    then in `disk_tier`. Pinned tiles are never evicted, since a sequential pass would evict each
    one before it is used. `read_window` holds the tiles that adjacent windows of one pass share,
    and evicts the least recently used (LRU).
    """

    def __init__(
        self, max_pinned_bytes: int = 0, disk_tier: TemporaryFileTier | DirectoryTier | None = None
    ) -> None:
        self._free_bytes, self._disk_tier = max_pinned_bytes, disk_tier
        self._pinned: dict[TileOrigin, Tile] = {}
        self._free_buffer = np.empty(0, np.uint8)
        self._lru: OrderedDict[Hashable, _LruEntry] = OrderedDict()
        self._lru_bytes = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return TileCache, ()

    @property
    def has_free_memory(self) -> bool:
        """Whether a tile of typical size can still be pinned in memory."""
        return self._free_bytes > _MAX_COPIED_BYTES

    def store(self, origin: TileOrigin, tile: Tile) -> None:
        """Pin a tile, or discard it if both tiers are full."""
        tile_bytes = sum(array.nbytes for array in tile)
        with self._lock:
            fits_in_memory = tile_bytes < self._free_bytes
            if fits_in_memory:
                self._free_bytes -= tile_bytes
        if fits_in_memory:
            self._pinned[origin] = [self._copy_to_buffer(array) for array in tile]
        elif self._disk_tier:
            self._disk_tier.store(origin, tile)

    def load(self, origin: TileOrigin, remove: bool = False) -> Tile | None:
        """Return a pinned tile, or None. With `remove`, free it."""
        tile = self._pinned.pop(origin, None) if remove else self._pinned.get(origin)
        if tile is None and self._disk_tier:
            return self._disk_tier.load(origin, remove)
        return tile

    @contextlib.contextmanager
    def share_lru(self, max_bytes: int) -> Iterator[None]:
        """Serve this thread's `read_window` calls on any cache, so that scenes share one budget."""
        token = _shared_lru.set((self, max_bytes))
        try:
            yield
        finally:
            _shared_lru.reset(token)

    def read_window(self, source: TileSource, window: Window, outputs: Tile) -> None:
        """Copy any window into `outputs` from the tiles that it intersects."""
        cache = self
        if shared := _shared_lru.get():
            cache, max_bytes = shared
            source = source._replace(key=(self, source.key), max_lru_bytes=max_bytes)
        cache._copy_window(source, window, outputs)

    def _copy_window(self, source: TileSource, window: Window, outputs: Tile) -> None:
        tile_rows, tile_cols = source.tile_shape
        left, top, width, height = window.flatten()
        bottom, right = top + height, left + width
        first_rows = range(top - top % tile_rows, bottom, tile_rows)
        origins = list(product(first_rows, range(left - left % tile_cols, right, tile_cols)))
        while origins:
            # Tiles that another thread is decoding come last, so that neither thread waits.
            ready = (origin for origin in origins if not self._is_decoding((source.key, *origin)))
            row, col = next(ready, origins[0])
            origins.remove((row, col))
            tile_window = source.grid.get_window(row, col, tile_rows, tile_cols)
            y0, y1 = max(row, top), min(row + tile_window.height, bottom)
            x0, x1 = max(col, left), min(col + tile_window.width, right)
            is_covered = (y1 - y0, x1 - x0) == (tile_window.height, tile_window.width)
            if is_covered and not source.has_overlapping_windows:
                tile = source.decode_tile(tile_window)
            else:
                pixel_bytes = sum(output.nbytes for output in outputs) // (height * width)
                tile = self._get_lru_tile(source, tile_window, pixel_bytes)
            for output, array in zip(outputs, tile):
                overlap = array[..., y0 - row : y1 - row, x0 - col : x1 - col]
                output[..., y0 - top : y1 - top, x0 - left : x1 - left] = overlap

    def _is_decoding(self, key: Hashable) -> bool:
        entry = self._lru.get(key)
        return entry is not None and entry.tile is None

    def _get_lru_tile(self, source: TileSource, window: Window, pixel_bytes: int) -> Tile:
        key = source.key, window.row_off, window.col_off
        with self._lock:
            if key not in self._lru:
                self._lru[key] = _LruEntry(pixel_bytes * window.height * window.width)
                self._lru_bytes += self._lru[key].byte_count
            self._lru.move_to_end(key)
            entry = self._lru[key]
            while self._lru_bytes > source.max_lru_bytes and len(self._lru) > 1:
                _, evicted = self._lru.popitem(last=False)
                self._lru_bytes -= evicted.byte_count
        with entry.lock:
            if entry.tile is None:
                entry.tile = source.decode_tile(window)
            return entry.tile

    def _copy_to_buffer(self, array: np.ndarray) -> np.ndarray:
        """Copy an array to pre-faulted memory, so that the allocator can reuse the original."""
        if array.nbytes > _MAX_COPIED_BYTES:
            release_buffers()
            return array
        aligned_bytes = array.nbytes + -array.nbytes % _ALIGNMENT_BYTES
        with self._lock:
            if array.nbytes > len(self._free_buffer):
                self._free_buffer = np.frombuffer(acquire_buffer(), np.uint8)
            copy = self._free_buffer[: array.nbytes].view(array.dtype).reshape(array.shape)
            self._free_buffer = self._free_buffer[aligned_bytes:]
        copy[...] = array
        return copy
