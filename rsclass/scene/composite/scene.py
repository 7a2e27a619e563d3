"""The Scene that reads its member scenes, and returns one observation of each pixel."""

import contextlib
import datetime
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.bands.band import Band
from rsclass.io.tile_cache import TileCache
from rsclass.scene.base import Block, Scene, WrappedScene
from rsclass.scene.composite.selection import copy_observations, select_observations

# Bands that `select_bands` accepts after the spectral ones. YYYYDDD is exact in float32.
PROVENANCE_BANDS = (Band("source_date", -1), Band("source_scene", -2), Band("clear_count", -3))
MAX_STACK_BYTES = 192 << 20  # of the members' pixels in one read; more is buffered on disk
_LRU_BYTES = 192 << 20  # of partly used tiles, for all members together


class Member(NamedTuple):
    """One input of a composite, on the composite's grid."""

    scene: Scene
    footprint: Window
    bands: tuple[Band, ...]  # its own band for each of the composite's available bands
    gain: float = 1.0  # converts its physical values to those of the other members

    def select_bands(self, indices: Sequence[int]) -> "Member":
        bands = tuple(self.bands[index] for index in indices)
        is_selected = bands == self.scene.bands
        return self if is_selected else self._replace(scene=self.scene.select_bands(bands))

    def get_scalings(self) -> list[tuple[float, float]]:
        """Return the gain and offset of each band that `scene` reads."""
        return [(band.scale * self.gain, band.offset * self.gain) for band in self.scene.bands]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CompositeScene(Scene):
    """Each pixel is the medoid of its clear observations in `members`, which are in date order."""

    members: tuple[Member, ...]
    key_bands: tuple[int, ...]  # indices of blue, red, nir and swir1 in `available_bands`
    is_rescaled: bool  # whether members differ in scaling, so that physical values are returned
    # The gain and offset from physical values to approximate reflectance; None if they equal it.
    reflectance_scaling: tuple[float, float] | None = None
    tile_cache: TileCache = field(default_factory=TileCache)

    def select_bands(self, bands: Sequence[Band]) -> "CompositeScene":
        """Members still read the key bands, so that the same observations are selected."""
        indices = [band.number - 1 for band in bands if band not in PROVENANCE_BANDS]
        indices += sorted(set(self.key_bands) - set(indices))
        members = tuple(member.select_bands(indices) for member in self.members)
        dtype = np.result_type(*{member.scene.dtype for member in members})
        if self.is_rescaled or bands[-1] in PROVENANCE_BANDS:
            dtype = np.dtype(np.float32)
        return replace(self, bands=tuple(bands), members=members, dtype=dtype)

    def read(self, window: Window) -> Block:
        member_indices = self._find_members(window)
        if not len(member_indices):
            return self.create_empty_block(window)
        stack_bytes = window.height * window.width * len(member_indices) * self._member_pixel_bytes
        blocks = self._read_members(member_indices, window)
        if stack_bytes <= MAX_STACK_BYTES:
            return self._combine_blocks(list(blocks), member_indices)
        part_count = min(window.height, math.ceil(stack_bytes / MAX_STACK_BYTES))
        parts = [
            self._combine_blocks(part, member_indices)
            for part in _split_through_disk(blocks, part_count, len(member_indices))
        ]
        return Block(*(np.concatenate(arrays, -2) for arrays in zip(*parts)))

    def _find_members(self, window: Window) -> np.ndarray:
        lefts, tops, widths, heights = self._footprints
        left, top, width, height = window.flatten()
        overlaps_in_x = (lefts < left + width) & (left < lefts + widths)
        return np.flatnonzero(overlaps_in_x & (tops < top + height) & (top < tops + heights))

    def _read_members(self, member_indices: np.ndarray, window: Window) -> Iterator[Block]:
        for index in member_indices:
            with self.tile_cache.share_lru(_LRU_BYTES):
                values, status = self.members[index].scene.read(window)
            yield Block(
                np.ascontiguousarray(values, self._member_dtype), np.ascontiguousarray(status)
            )

    def _combine_blocks(self, blocks: Sequence[Block], member_indices: np.ndarray) -> Block:
        scalings = self._scalings[member_indices]
        gain, offset = self.reflectance_scaling or (1, 0)
        has_swir = self.available_bands[self.key_bands[-1]].role == "swir1"
        selection = select_observations(
            blocks,
            self._key_indices,
            scalings[:, self._key_indices] * gain + (0, offset),
            self._date_ranks[member_indices],
            detects_snow=has_swir and self.reflectance_scaling is None,
        )
        values = np.empty((len(self.bands), *selection.status.shape), self.dtype)
        band_count = sum(band not in PROVENANCE_BANDS for band in self.bands)
        copy_observations(
            blocks, selection.indices, scalings if self.is_rescaled else None, values[:band_count]
        )
        if band_count < len(values):
            sources = member_indices[selection.indices]
            values[band_count:] = self._ordinal_dates[sources], sources + 1, selection.clear_counts
        return Block(values, selection.status)

    @cached_property
    def _footprints(self) -> np.ndarray:
        return np.array([member.footprint.flatten() for member in self.members]).T

    @cached_property
    def _scalings(self) -> np.ndarray:
        return np.array([member.get_scalings() for member in self.members], float)

    @cached_property
    def _key_indices(self) -> np.ndarray:
        member = self.members[0]
        return np.array([member.scene.bands.index(member.bands[i]) for i in self.key_bands])

    @cached_property
    def _member_dtype(self) -> np.dtype:
        return np.result_type(*{member.scene.dtype for member in self.members})

    @cached_property
    def _member_pixel_bytes(self) -> int:
        return len(self.members[0].scene.bands) * self._member_dtype.itemsize + 1

    @cached_property
    def _ordinal_dates(self) -> np.ndarray:
        """Each member's date as YYYYDDD, or NaN if it is unknown."""
        dates = (member.scene.date for member in self.members)
        return np.array(
            [float(f"{datetime.date.fromisoformat(d):%Y%j}") if d else np.nan for d in dates]
        )

    @cached_property
    def _date_ranks(self) -> np.ndarray:
        """Adjacent tiles of one date share a rank. Each undated member has its own."""
        return np.cumsum(np.diff(self._ordinal_dates, prepend=0) != 0)


def find_composite(scene: Scene) -> CompositeScene | None:
    """Return the composite that `scene` is or wraps, if any."""
    while isinstance(scene, WrappedScene):
        scene = scene.wrapped
    return scene if isinstance(scene, CompositeScene) else None


def _split_through_disk(
    blocks: Iterator[Block], part_count: int, block_count: int
) -> Iterator[list[Block]]:
    """Divide each block into `part_count` ranges of rows, and yield all blocks of each range."""
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(part_count)]
        for block in blocks:
            for array in block:
                for file, part in zip(files, np.array_split(array, part_count, -2)):
                    np.save(file, np.ascontiguousarray(part))
        for file in files:
            file.seek(0)
            yield [Block(np.load(file), np.load(file)) for _ in range(block_count)]
