"""Cache the tiles that sampling decodes, so that labelling does not decode them again."""

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.io.tile_cache import (
    DEFAULT_LRU_BYTES,
    MAX_LRU_BYTES,
    DirectoryTier,
    TemporaryFileTier,
    TileCache,
    TileSource,
    get_disk_quota,
)
from rsclass.scene.base import Block, Scene, Status, WrappedScene, get_tile_shape
from rsclass.util.memory import MAX_BUFFERED_BYTES, release_buffers

_HALO_TILE_ROWS = 3  # the row of a tile, and the rows above and below it


@dataclass(frozen=True, kw_only=True, eq=False)
class CachedScene(WrappedScene):
    """A scene that pins each tile that it decodes until `stop_pinning`, and serves any window."""

    cache: TileCache
    tile_shape: tuple[int, int]
    _pinning_stopped: threading.Event = field(default_factory=threading.Event)
    _prefetch_threads: list[threading.Thread] = field(default_factory=list)

    def read(self, window: Window) -> Block:
        if not self.is_compressed:
            return self.wrapped.read(window)
        rows, cols = self.tile_shape
        top, left = window.row_off // rows * rows, window.col_off // cols * cols
        if window == self.grid.get_window(top, left, rows, cols):
            return self._read_tile(window, remove=self._pinning_stopped.is_set())
        # Other windows need these tiles too, as with a halo, so none is removed.
        tile_row_bytes = rows * (self.grid.width + cols) * (self.pixel_bytes + 1)
        lru_bytes = min(max(DEFAULT_LRU_BYTES, _HALO_TILE_ROWS * tile_row_bytes), MAX_LRU_BYTES)
        source = TileSource(
            None,
            self.grid,
            self.tile_shape,
            self._read_tile,
            lru_bytes,
            has_overlapping_windows=True,
        )
        block = self.create_empty_block(window)
        self.cache.read_window(source, window, block)
        return block

    def select_bands(self, bands: Sequence[Band]) -> Scene:
        """Return an uncached scene, since the cached tiles hold other bands."""
        return self.wrapped.select_bands(bands)

    def start_prefetch(self, thread_count: int) -> None:
        """Decode tiles on a core that fitting and naming leave idle, until memory is full."""
        if thread_count > 1:
            self._prefetch_threads.append(threading.Thread(target=self._prefetch_tiles))
            self._prefetch_threads[-1].start()

    def stop_pinning(self) -> None:
        """Pin no more tiles, and free each pinned tile when it is next read."""
        self._pinning_stopped.set()
        release_buffers()

    def _prefetch_tiles(self) -> None:
        with contextlib.suppress(Exception):  # labelling gets the same error, and reports it
            for window in self.grid.iter_windows(*self.tile_shape):
                if self._pinning_stopped.is_set() or not self.cache.has_free_memory:
                    return
                self._read_tile(window)

    def _read_tile(self, window: Window, remove: bool = False) -> Block:
        origin = window.row_off, window.col_off
        tile = self.cache.load(origin, remove)
        if tile is None:
            block = self.wrapped.read(window)
            if not self._pinning_stopped.is_set():
                self.cache.store(origin, _compact_block(block))
            return block
        if not tile:
            return self.create_empty_block(window)
        values = tile[0]
        return Block(values, tile[1] if len(tile) > 1 else np.zeros(values.shape[1:], np.uint8))


def _compact_block(block: Block) -> Sequence[np.ndarray]:
    """Omit the status if all pixels are valid, and both arrays if all are nodata."""
    max_status = block.status.max()
    if max_status == Status.VALID:
        return (block.values,)
    return () if max_status == Status.NODATA == block.status.min() else block


@contextlib.contextmanager
def cache_tiles(scene: Scene, tile_size: int | None = None) -> Iterator[CachedScene]:
    """Cache the tiles of a scene for this process: in memory, and then in a temporary file."""
    with contextlib.closing(TemporaryFileTier()) as disk_tier:
        cached_scene = CachedScene.from_scene(
            scene,
            cache=TileCache(MAX_BUFFERED_BYTES, disk_tier),
            tile_shape=get_tile_shape(scene, tile_size),
        )
        if not scene.is_compressed:
            cached_scene.stop_pinning()
        try:
            yield cached_scene
        finally:
            cached_scene.stop_pinning()
            for thread in cached_scene._prefetch_threads:
                thread.join()


@dataclass(frozen=True)
class TileCacheDirectory:
    """Caches the tiles that a batch's fit decodes, for whichever process labels each scene.

    A sample of a few JPEG 2000 scenes touches most of their blocks, which would be decoded twice.
    """

    directory: str
    min_free_bytes: int  # of the file system
    tile_size: int | None

    @classmethod
    def create(cls, directory: Path, tile_size: int | None = None) -> "TileCacheDirectory":
        directory.mkdir()
        min_free_bytes = shutil.disk_usage(directory).free - get_disk_quota(directory)
        return cls(os.path.abspath(directory), min_free_bytes, tile_size)

    def wrap_scene(self, scene: Scene, name: str, storing: bool) -> Scene:
        """Return a cached scene. Unless it is `storing` tiles, it deletes those that it reads."""
        if not scene.is_compressed:
            return scene
        band_hash = hash(tuple(band.number for band in scene.bands))
        path_prefix = os.path.join(self.directory, f"{name} {band_hash:x}")
        cached_scene = CachedScene.from_scene(
            scene,
            cache=TileCache(disk_tier=DirectoryTier(path_prefix, self.min_free_bytes)),
            tile_shape=get_tile_shape(scene, self.tile_size),
        )
        if not storing:
            cached_scene.stop_pinning()
        return cached_scene
