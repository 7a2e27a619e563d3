"""Fit the magnitude and its threshold on patches that are spread over both dates."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from rsclass.change.labels import PairLabeller
from rsclass.change.magnitude import (
    BlockPair,
    ChangeChannels,
    DateScaling,
    MagnitudeModel,
    select_threshold,
)
from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.options import RunOptions
from rsclass.sampling.cells import CELL_SIZE, list_cells_in_sampling_order
from rsclass.util.parallel import map_in_threads

_PATCH_COUNT = 128  # in cells that the fit of each date's model has decoded
_PATCH_PIXEL_COUNT = 1 << 19  # of all patches
_SAMPLE_SIZE = 30_000
_MIN_STABLE_PIXEL_COUNT = 200


class _Patch(NamedTuple):
    """A window with its halo, and the positions of its sampled pixels."""

    pair: BlockPair
    rows: np.ndarray
    cols: np.ndarray
    has_same_class: np.ndarray


class FittedMagnitude(NamedTuple):
    model: MagnitudeModel
    threshold: float
    band_means: list[np.ndarray]  # of each date's sampled pixels, after scale and offset


def fit_magnitude(
    labeller: PairLabeller, band_indices: Sequence[Sequence[int]], seed: int, run: RunOptions
) -> FittedMagnitude:
    """Fit the model and its automatic threshold. `band_indices` pairs the dates' bands.

    The model is fitted on pixels with the same class on both dates, so it remains valid where
    most of the area has changed.
    """
    patches = _read_patches(labeller, seed, run)
    is_stable = np.concatenate([patch.has_same_class for patch in patches])
    if is_stable.sum() < _MIN_STABLE_PIXEL_COUNT:
        is_stable[:] = True

    dates, band_means = [], []
    for date, (scene, sign) in enumerate(zip(labeller.scenes, (-1, 1))):
        stored = np.hstack([patch.pair[date][:, patch.rows, patch.cols] for patch in patches])
        scale, offset = np.array([(band.scale, band.offset) for band in scene.bands]).T
        band_means.append(stored.mean(axis=1, dtype=float) * scale + offset)
        dates.append(DateScaling.fit(scene.bands, band_indices[date], stored[:, is_stable], sign))
    channels = ChangeChannels(dates)
    means = np.hstack([channels.gather_means(p.pair, p.rows, p.cols) for p in patches])
    model, halo = MagnitudeModel.fit(channels, means[:, is_stable]), labeller.halo
    magnitudes = [
        model.compute_magnitudes(patch.pair, halo)[patch.rows - halo, patch.cols - halo]
        for patch in patches
    ]
    return FittedMagnitude(model, select_threshold(np.concatenate(magnitudes)), band_means)


def _read_patches(labeller: PairLabeller, seed: int, run: RunOptions) -> list[_Patch]:
    """Read a patch in each cell until enough have observed pixels. Use full cells if few do."""
    before, after = labeller.scenes
    origins = list_cells_in_sampling_order([after.grid], seed).list_origins()
    patch_count = min(len(origins), _PATCH_COUNT)
    side = min(CELL_SIZE, math.isqrt(_PATCH_PIXEL_COUNT // patch_count))

    sampling_rate = min(1, _SAMPLE_SIZE / min(_PATCH_PIXEL_COUNT, after.grid.pixel_count))

    def read_patch(window: Window) -> _Patch | None:
        labelled = labeller.label_blocks(
            [scene.read_with_halo(window, labeller.halo) for scene in labeller.scenes]
        )
        indices = np.flatnonzero(labelled.status == 0)
        if not len(indices):
            return None
        generator = np.random.default_rng([seed, window.row_off, window.col_off])
        count = math.ceil(len(indices) * sampling_rate)
        rows, cols = np.divmod(generator.choice(indices, count, replace=False), window.width)
        has_same_class = labelled.before[rows, cols] == labelled.after[rows, cols]
        return _Patch(labelled.pair, rows + labeller.halo, cols + labeller.halo, has_same_class)

    for patch_side in dict.fromkeys([side, CELL_SIZE]):
        windows = _list_patch_windows(after.grid, origins, patch_side, seed)
        patches, pixel_count = [], 0
        for patch in filter(None, map_in_threads(read_patch, windows, run.thread_count)):
            patches.append(patch)
            pixel_count += len(patch.rows)
            if pixel_count >= _SAMPLE_SIZE or len(patches) == 2 * _PATCH_COUNT:
                break
        if pixel_count >= _SAMPLE_SIZE // 10:
            break
    if not patches:
        raise SceneError(
            f"{before.source} and {after.source} have no pixel that is clear on both dates. "
            "Choose other dates, or pass a directory of dates to composite."
        )
    return patches


def _list_patch_windows(
    grid: Grid, origins: Sequence[Sequence[int]], side: int, seed: int
) -> list[Window]:
    """Return a window of at most `side` pixels square at a random position in each cell."""
    fractions = np.random.default_rng(seed).random((len(origins), 2))
    windows = []
    for (_, top, left), (row_fraction, col_fraction) in zip(origins, fractions):
        cell = grid.get_window(top, left, CELL_SIZE, CELL_SIZE)
        rows, cols = min(side, cell.height), min(side, cell.width)
        top += int(row_fraction * (cell.height - rows + 1))
        left += int(col_fraction * (cell.width - cols + 1))
        windows.append(Window(left, top, cols, rows))
    return windows
