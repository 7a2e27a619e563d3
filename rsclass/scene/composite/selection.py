"""Select one observation for each pixel from the blocks of several scenes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsclass.bands.band import Band
from rsclass.jit import Kernel
from rsclass.scene.base import Block
from rsclass.scene.composite.layout import CHUNK_PIXELS, FEATURE_ROW_COUNT, STATE_ROW_COUNT

_select_observations = Kernel("rsclass.scene.composite.kernels", "select_observations")
_copy_observations = Kernel("rsclass.scene.composite.kernels", "copy_observations")

# The roles that can serve as each of the four bands that the rule compares, in order of preference.
_KEY_ROLES = (
    ("blue", "coastal", "green", "red"),
    ("red", "green", "blue"),
    ("nir", "nir08", "rededge3", "swir1", "red"),
    ("swir1", "nir", "nir08", "rededge3", "red"),
)


class Selection(NamedTuple):
    """The outcome of the rule for each pixel, as (rows, cols) arrays."""

    indices: np.ndarray  # of the selected block
    clear_counts: np.ndarray  # the number of dates with a clear observation
    status: np.ndarray


def find_key_bands(bands: Sequence[Band]) -> tuple[Band, ...]:
    """Return the bands that serve as blue, red, nir and swir1.

    Bands without roles are assumed to be in order of wavelength.
    """
    by_role = {band.role: band for band in reversed(bands)}
    visible, infrared = bands[0], bands[min(len(bands) - 1, -(-3 * len(bands) // 5))]
    return tuple(
        next((by_role[role] for role in roles if role in by_role), default)
        for roles, default in zip(_KEY_ROLES, (visible, visible, infrared, infrared))
    )


def select_observations(
    blocks: Sequence[Block],
    key_indices: np.ndarray,
    key_scalings: np.ndarray,
    date_ranks: np.ndarray,
    detects_snow: bool,
) -> Selection:
    """Apply the rule to contiguous blocks of one shape and data type, in order of date.

    `key_scalings` is (blocks, 4, 2): the gain and offset from each key band to reflectance.
    `date_ranks` are positive, and equal for blocks of one date.
    """
    shape = blocks[0].status.shape
    selection = Selection(*(np.zeros(shape, dtype) for dtype in (np.int32, np.float32, np.uint8)))
    _select_observations(
        _get_addresses(blocks),
        blocks[0].values,
        key_indices,
        np.ascontiguousarray(key_scalings, np.float32),
        int(detects_snow),
        date_ranks.astype(np.float32),
        np.empty((len(blocks), FEATURE_ROW_COUNT, CHUNK_PIXELS), np.float32),
        np.empty((STATE_ROW_COUNT, CHUNK_PIXELS), np.float32),
        *(array.ravel() for array in selection),
    )
    return selection


def copy_observations(
    blocks: Sequence[Block], indices: np.ndarray, scalings: np.ndarray | None, out: np.ndarray
) -> None:
    """Fill `out` with the leading bands of the block that `indices` selects for each pixel.

    `scalings` is (blocks, bands, 2) gains and offsets, or None to copy the stored values.
    """
    _copy_observations(
        _get_addresses(blocks),
        blocks[0].values,
        indices.ravel(),
        np.empty((0, 0, 2)) if scalings is None else np.ascontiguousarray(scalings),
        out.reshape(len(out), -1),
    )


def _get_addresses(blocks: Sequence[Block]) -> np.ndarray:
    """Return the address of each array, since stacking them would take as long as selecting."""
    for block in blocks:
        for array, first in zip(block, blocks[0]):
            is_alike = (array.shape, array.dtype) == (first.shape, first.dtype)
            if not (is_alike and array.flags.c_contiguous):
                raise TypeError("blocks must be C-contiguous, with one shape and data type.")
    return np.array([[array.ctypes.data for array in block] for block in blocks], np.uint64)
