"""Identify the bands that cause incomplete pixels, which have data in some bands only."""

import logging
from collections.abc import Sequence

import numpy as np

from rsclass.bands.band import Band
from rsclass.sampling.cells import CELL_SIZE, Cells
from rsclass.scene import Scene

log = logging.getLogger("rsclass")

_WARNING_FRACTION = 0.05
_MAX_EXAMINED_CELLS = 12


def find_empty_bands(scenes: Sequence[Scene], cells: Cells) -> list[Band]:
    """Return the first scene's bands that have no valid pixel in `cells`, or [] if none has one."""
    bands = scenes[0].bands
    empty_bands = [
        band
        for index, band in enumerate(bands)
        if not any(_read_valid_mask(scenes, origin, index).any() for origin in cells.list_origins())
    ]
    return empty_bands if len(empty_bands) < len(bands) else []


def warn_about_band_gaps(scenes: Sequence[Scene], cells: Cells, incomplete_fraction: float) -> None:
    """Warn about each band that is the only missing band in over 5% of the pixels."""
    if incomplete_fraction <= _WARNING_FRACTION:
        return
    bands = scenes[0].bands
    sole_cause_counts, incomplete_count = np.zeros(len(bands)), 0
    for origin in cells.list_origins()[:_MAX_EXAMINED_CELLS]:
        is_missing = ~np.array([_read_valid_mask(scenes, origin, i) for i in range(len(bands))])
        missing_counts = is_missing.sum(axis=0)
        sole_cause_counts += (is_missing & (missing_counts == 1)).sum(axis=(1, 2))
        incomplete_count += int(((missing_counts > 0) & (missing_counts < len(bands))).sum())
    fractions = sole_cause_counts / max(incomplete_count, 1) * incomplete_fraction
    for band, fraction in zip(bands, fractions):
        if fraction > _WARNING_FRACTION:
            log.warning(
                f"{band.name} alone has no data in about {fraction:.0%} of the pixels, which stay "
                "unmapped. Exclude it with --bands to map them."
            )


def _read_valid_mask(scenes: Sequence[Scene], origin: list[int], band_index: int) -> np.ndarray:
    scene_index, top, left = origin
    scene = scenes[scene_index]
    window = scene.grid.get_window(top, left, CELL_SIZE, CELL_SIZE)
    return scene.select_bands([scene.bands[band_index]]).read(window).status == 0
