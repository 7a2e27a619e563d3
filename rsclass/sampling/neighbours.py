"""The neighbours of a sampled pixel: eight directions in each of four rings."""

import numpy as np

DIRECTIONS = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1))  # (row, column)
RING_RADII = (1, 2, 4, 9)  # in strides
# (32, 2). The index of a neighbour is `8 * ring + direction`.
NEIGHBOUR_OFFSETS = np.multiply.outer(RING_RADII, DIRECTIONS).reshape(-1, 2)

_STRIDE_METRES, _MAX_STRIDE = 10, 6


def compute_stride(pixel_size: float | None) -> int:
    """Return the unit of NEIGHBOUR_OFFSETS in pixels, for a `pixel_size` in metres."""
    return min(max(round(_STRIDE_METRES / pixel_size), 1), _MAX_STRIDE) if pixel_size else 1


def gather_neighbours(
    values: np.ndarray,
    rows: np.ndarray,
    cols: np.ndarray,
    stride: int = 1,
    is_valid: np.ndarray | None = None,
) -> np.ndarray:
    """Return the (pixels, 32, bands) float32 neighbours of pixels of (bands, rows, cols) `values`.

    A neighbour outside the array takes the opposite offset. It is NaN if that is outside too, or
    if the (rows, cols) mask `is_valid` is false there.
    """
    height, width = values.shape[1:]
    row_offsets, col_offsets = stride * NEIGHBOUR_OFFSETS.T
    rows, cols = rows[:, None], cols[:, None]

    def test_inside(sign: np.ndarray | int) -> np.ndarray:
        new_rows, new_cols = rows + sign * row_offsets, cols + sign * col_offsets
        return (new_rows >= 0) & (new_rows < height) & (new_cols >= 0) & (new_cols < width)

    signs = np.where(test_inside(1), 1, -1 * test_inside(-1))  # 0 if both are outside
    indices = rows * width + cols + signs * (row_offsets * width + col_offsets)
    neighbours = np.empty((*indices.shape, len(values)), np.float32)
    with np.errstate(all="ignore"):  # invalid neighbours have arbitrary values
        for band_index, band in enumerate(values):
            neighbours[:, :, band_index] = band.take(indices)
    neighbours[signs == 0 if is_valid is None else (signs == 0) | ~is_valid.take(indices)] = np.nan
    return neighbours
