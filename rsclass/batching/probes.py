"""Compare undated scenes where they overlap, to tell tiles of one image from different dates."""

import math
import pickle
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rsclass.batching.spool import PickledScene
from rsclass.errors import RsclassError, is_out_of_memory
from rsclass.scene import Scene, Status
from rsclass.scene.base import get_tile_shape
from rsclass.scene.cache import TileCacheDirectory
from rsclass.scene.halo import read_windows

_PROBE_SIDE = 24  # pixels
_PROBE_POSITIONS = 0.25, 0.5, 0.75  # along the diagonal of an overlap
_MIN_OVERLAP_FRACTION = 1e-3  # of the smaller scene's area; less is rounding of the bounds
# The largest relative difference of band means within one acquisition. The margins of tiles may
# differ by resampling or lossy compression, and repeated coverage by rounding only.
_MARGIN_TOLERANCE, _REPEAT_TOLERANCE = 0.05, 0.002


class Probe(NamedTuple):
    """A small area within the overlap of two scenes, in the coordinates of their CRS."""

    x: float  # of the centre
    y: float
    max_side: float
    is_repeat: bool  # whether the overlap is over half of the smaller scene


class Reading(NamedTuple):
    """The valid pixels of one scene in a probe."""

    valid_fraction: float
    means: tuple[float, ...]  # for each band, ordered by label


def iter_probes(flat_bounds: Sequence[float]) -> Iterator[tuple[int, list[Probe]]]:
    """Yield the position and the probes of each scene that overlaps another.

    `flat_bounds` has the left, bottom, right and top of each scene.
    """
    bounds, inverse, counts = np.unique(
        np.reshape(flat_bounds, (-1, 4)), axis=0, return_inverse=True, return_counts=True
    )
    sizes = bounds[:, 2:] - bounds[:, :2]
    areas, lefts, max_width = sizes.prod(1), bounds[:, 0].copy(), sizes[:, 0].max()
    for position, row in enumerate(inverse.ravel().tolist()):
        start, stop = lefts.searchsorted((lefts[row] - max_width, bounds[row, 2]))
        origins = np.maximum(bounds[start:stop, :2], bounds[row, :2])
        extents = np.maximum(np.minimum(bounds[start:stop, 2:], bounds[row, 2:]) - origins, 0)
        fractions = extents.prod(1) / np.minimum(areas[start:stop], areas[row])
        fractions[row - start] = counts[row] > 1
        probes = {
            Probe(
                x=float(origins[other, 0] + step * extents[other, 0]),
                y=float(origins[other, 1] + step * extents[other, 1]),
                max_side=float(extents[other].min() / 2),
                is_repeat=bool(fractions[other] > 0.5),
            )
            for other in np.flatnonzero(fractions > _MIN_OVERLAP_FRACTION)
            for step in _PROBE_POSITIONS
        }
        if probes:
            yield position, sorted(probes)


def read_probes(
    tile_cache: TileCacheDirectory | None, task: tuple[int, PickledScene, list[Probe]]
) -> tuple[int, dict[Probe, Reading]]:
    """Return the task's scene index, and a reading of each probe that has valid pixels."""
    index, pickled, probes = task
    scene: Scene = pickle.loads(pickled.data)
    grid, tile_shape = scene.grid, get_tile_shape(scene)
    assert grid.transform
    pixel_size, windows = abs(grid.transform.determinant) ** 0.5, {}
    for probe in probes:
        side = max(1, min(_PROBE_SIDE, math.floor(probe.max_side / pixel_size + 1e-3)))
        left, top = (math.floor(v - side / 2 + 0.501) for v in ~grid.transform @ probe[:2])
        if 0 <= top < grid.height and 0 <= left < grid.width:
            windows[probe] = grid.get_window(top, left, side, side)
    if tile_cache:  # later stages then need not decode these tiles again
        scene = tile_cache.wrap_scene(scene, pickled.name, storing=True)
        tile_shape = get_tile_shape(scene, tile_cache.tile_size)
    try:
        blocks = read_windows(scene, list(windows.values()), tile_shape)
    except RsclassError as error:
        if is_out_of_memory(error):
            raise
        return index, {}  # labelling gets the same error, and reports it
    bands, readings = sorted(enumerate(scene.bands), key=lambda item: item[1].label), {}
    for probe, block in zip(windows, blocks):
        if (is_valid := block.status == Status.VALID).any():
            stored = block.values[:, is_valid].mean(1, dtype=float).tolist()
            means = tuple(stored[i] * band.scale + band.offset for i, band in bands)
            readings[probe] = Reading(float(is_valid.mean()), means)
    return index, readings


def has_conflict(readings: Mapping[Probe, Reading], others: Mapping[Probe, Reading]) -> bool:
    """Return whether a probe shows that two sets of readings are of different acquisitions."""
    for probe, reading in readings.items():
        other = others.get(probe)
        # At the margins, means over different valid pixels are not comparable.
        if other and (probe.is_repeat or reading.valid_fraction == other.valid_fraction):
            difference = sum(abs(a - b) for a, b in zip(reading.means, other.means))
            brightness = sum(map(abs, reading.means + other.means)) / 2
            tolerance = _REPEAT_TOLERANCE if probe.is_repeat else _MARGIN_TOLERANCE
            if difference > tolerance * brightness:
                return True
    return False
