"""Store the opened scenes of a batch in a temporary file, and give the fit lazy access to them.

An opened scene takes kilobytes of memory. Spooled, it takes a few hundred bytes during the fit,
and eight afterwards.
"""

import os
import pickle
import tempfile
import threading
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.errors import SceneError, is_out_of_memory
from rsclass.geo.grid import Grid
from rsclass.scene import Block, Scene
from rsclass.scene.cache import TileCacheDirectory

Item = TypeVar("Item")

_GRID_TERM_COUNT = 8


class PickledScene(NamedTuple):
    key: str  # the input's path relative to the output directory
    name: str  # stem of the output files
    signature: str  # digest of the input files' sizes and modification times
    data: bytes


class SceneMetadata(NamedTuple):
    """The properties of a scene that the fit needs before it reads any pixel."""

    identity: tuple[str, str, str | None]  # source, name and date
    shared_fields: dict[str, Any]
    crs: CRS | None
    grid_terms: tuple[float, ...]  # height, width and the transform, which is all 0 if absent

    @classmethod
    def from_scene(cls, scene: Scene) -> "SceneMetadata":
        grid = scene.grid
        coefficients = grid.transform[:6] if grid.transform else (0,) * 6
        identity = scene.source, scene.name, scene.date
        return cls(identity, _get_shared_fields(scene), grid.crs, (*grid.shape, *coefficients))


def _get_shared_fields(scene: Scene) -> dict[str, Any]:
    """Return the Scene fields that most scenes of a batch have in common."""
    return {
        "bands": scene.bands,
        "has_explicit_bands": scene.has_explicit_bands,
        "available_bands": scene.available_bands,
        "dtype": scene.dtype,
        "block_shape": scene.block_shape,
        "is_compressed": scene.is_compressed,
        "is_cloud_masked": scene.is_cloud_masked,
    }


class Spool(Sequence[Item]):
    """An append-only, thread-safe list in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (see `close`)
        self._offsets = array("q")
        self._lock = threading.Lock()

    def append(self, item: Item) -> None:
        with self._lock:
            self._offsets.append(self._file.seek(0, os.SEEK_END))
            pickle.dump(item, self._file)

    def __getitem__(self, index: int) -> Item:  # type: ignore[override]
        with self._lock:
            self._file.seek(self._offsets[index])
            return pickle.load(self._file)

    def __len__(self) -> int:
        return len(self._offsets)

    def close(self) -> None:
        self._file.close()


@dataclass(frozen=True, kw_only=True, eq=False)
class _LazyScene(Scene):
    """A proxy that loads its scene from the spool when it is read or pickled."""

    spool: Spool[PickledScene] | dict[int, PickledScene]
    index: int
    tile_cache: TileCacheDirectory | None
    ignore_read_errors: bool

    def read(self, window: Window) -> Block:
        band_numbers = tuple(band.number for band in self.bands)
        try:
            return _load_scene(self.spool[self.index], band_numbers, self.tile_cache).read(window)
        except SceneError as error:
            if not self.ignore_read_errors or is_out_of_memory(error):
                raise
        return self.create_empty_block(window)  # labelling will raise the error again and report it

    def select_bands(self, bands: Sequence[Band]) -> Scene:
        selected = pickle.loads(self.spool[self.index].data).select_bands(bands)
        return replace(self, grid=selected.grid, **_get_shared_fields(selected))

    def __getstate__(self) -> dict[str, Any]:
        """Replace the spool, which a worker cannot access, with this scene's entry."""
        return self.__dict__ | {"spool": {self.index: self.spool[self.index]}}


@lru_cache(2)
def _load_scene(
    pickled: PickledScene, band_numbers: tuple[int, ...], tile_cache: TileCacheDirectory | None
) -> Scene:
    scene: Scene = pickle.loads(pickled.data)
    bands = tuple(scene.available_bands[number - 1] for number in band_numbers)
    if bands != scene.bands:
        scene = scene.select_bands(bands)
    return tile_cache.wrap_scene(scene, pickled.name, storing=True) if tile_cache else scene


class LazySceneList(Sequence[Scene]):
    """The scenes of a spool as proxies, which are created on access from compact metadata."""

    def __init__(self, spool: Spool[PickledScene], tile_cache: TileCacheDirectory | None) -> None:
        self.ignore_read_errors = True
        self.spool_indices = array("q")  # the scenes that the list contains
        self._spool, self._tile_cache = spool, tile_cache
        # Each distinct (CRS, shared fields) pair is stored once.
        self._distinct_profiles: dict[tuple[Any, ...], tuple[CRS | None, dict[str, Any]]] = {}
        self._profiles: list[tuple[CRS | None, dict[str, Any]]] = []
        self._identities: list[tuple[str, str, str | None]] = []
        self._grid_terms = array("d")

    def append(self, metadata: SceneMetadata) -> None:
        """Add the next scene of the spool."""
        identity, shared_fields, crs, grid_terms = metadata
        key = crs and crs.wkt, *shared_fields.values()
        self.spool_indices.append(len(self._identities))
        self._profiles.append(self._distinct_profiles.setdefault(key, (crs, shared_fields)))
        self._identities.append(identity)
        self._grid_terms.extend(grid_terms)

    def __len__(self) -> int:
        return len(self.spool_indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        spool_index = self.spool_indices[index]
        crs, shared_fields = self._profiles[spool_index]
        start = _GRID_TERM_COUNT * spool_index
        height, width, *coefficients = self._grid_terms[start : start + _GRID_TERM_COUNT]
        transform = Affine(*coefficients) if any(coefficients) else None
        source, name, date = self._identities[spool_index]
        return _LazyScene(
            name=name,
            date=date,
            source=source,
            grid=Grid(int(height), int(width), crs, transform),
            spool=self._spool,
            index=spool_index,
            tile_cache=self._tile_cache,
            ignore_read_errors=self.ignore_read_errors,
            **shared_fields,
        )

    def close(self) -> None:
        _load_scene.cache_clear()
