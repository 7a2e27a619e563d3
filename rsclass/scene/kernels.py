"""Compiled per-pixel loops for reading scenes."""

import numpy as np

from rsclass.jit.build import kernel

_CHUNK_PIXELS = 4096  # their status stays in the L1 cache during the loop over bands


@kernel
def flag_nodata(
    planes: np.ndarray,
    nodata: np.ndarray,
    has_nodata: np.ndarray,
    is_float: int,
    status: np.ndarray,
) -> None:
    """Write the Status of each pixel of `planes`, which is (bands, pixels).

    `nodata` is (bands, 2), and applies to the bands for which `has_nodata` is non-zero.
    """
    band_count, pixel_count = planes.shape
    for chunk in range((pixel_count + _CHUNK_PIXELS - 1) // _CHUNK_PIXELS):
        start = np.uint64(chunk * _CHUNK_PIXELS)
        size = np.uint64(min(_CHUNK_PIXELS, pixel_count - chunk * _CHUNK_PIXELS))
        for i in range(size):
            status[start + i] = 0
        # Bit 0: some band has data. Bit 1: some band has none. Subtracting 1 gives the Status.
        for band in range(band_count):
            first_nodata, second_nodata = nodata[band, 0], nodata[band, 1]
            is_declared = has_nodata[band] != 0
            for i in range(size):
                value = planes[band, start + i]
                is_missing = is_declared & ((value == first_nodata) | (value == second_nodata))
                if is_float:
                    is_missing |= not abs(value) <= np.float32(1e30)
                status[start + i] |= np.uint8(2) if is_missing else np.uint8(1)
        for i in range(size):
            status[start + i] -= np.uint8(1)


@kernel
def flag_fill(
    planes: np.ndarray,
    bands: np.ndarray,
    fills: np.ndarray,
    is_fill: np.ndarray,
    status: np.ndarray,
) -> None:
    """Set to NODATA each pixel that has the same one of the four `fills` in all of `bands`.

    `is_fill` is a scratch array, whose length sets the chunk size.
    """
    pixel_count, first_band = planes.shape[1], bands[0]
    fill0, fill1, fill2, fill3 = fills[0], fills[1], fills[2], fills[3]
    for chunk in range((pixel_count + len(is_fill) - 1) // len(is_fill)):
        start = np.uint64(chunk * len(is_fill))
        size = np.uint64(min(len(is_fill), pixel_count - chunk * len(is_fill)))
        has_fill = np.uint8(0)
        for i in range(size):
            value = planes[first_band, start + i]
            is_fill[i] = (value == fill0) | (value == fill1) | (value == fill2) | (value == fill3)
            has_fill = np.uint8(has_fill | is_fill[i])
        if has_fill:
            for index in range(1, len(bands)):
                band = bands[index]
                for i in range(size):
                    is_fill[i] &= np.uint8(planes[band, start + i] == planes[first_band, start + i])
            for i in range(size):
                status[start + i] = np.uint8(1) if is_fill[i] else status[start + i]


@kernel
def average_cells(
    values: np.ndarray,
    status: np.ndarray,
    row_edges: np.ndarray,
    col_edges: np.ndarray,
    means: np.ndarray,
    cell_status: np.ndarray,
) -> None:
    """Average the valid pixels of each cell between the edges.

    A cell in which fewer than half the pixels are valid gets the highest Status among them.
    """
    for row in range(means.shape[1]):
        top, bottom = row_edges[row], row_edges[row + 1]
        for col in range(means.shape[2]):
            left, right = col_edges[col], col_edges[col + 1]
            valid_count, max_status = 0, 1
            for y in range(top, bottom):
                for x in range(left, right):
                    valid_count += status[y, x] == 0
                    max_status = max(max_status, status[y, x])
            pixel_count = np.int64((bottom - top) * (right - left))
            is_valid = valid_count > 0 and 2 * valid_count >= pixel_count
            cell_status[row, col] = 0 if is_valid else max_status
            for band in range(len(values)):
                total = 0.0
                for y in range(top, bottom):
                    for x in range(left, right):
                        if status[y, x] == 0:
                            total += values[band, y, x]
                means[band, row, col] = total / max(valid_count, 1)


@kernel
def gather_pixels(
    source_values: np.ndarray,
    source_status: np.ndarray,
    source_top: int,
    source_left: int,
    node_rows: np.ndarray,
    node_cols: np.ndarray,
    step: int,
    row_offset: int,
    col_offset: int,
    values: np.ndarray,
    status: np.ndarray,
) -> None:
    """Copy to each output pixel its nearest source pixel, if that is within the source block.

    `node_rows` and `node_cols` are source coordinates at every `step` output pixels. The output
    starts `row_offset` and `col_offset` pixels after the first node.
    """
    height, width = status.shape
    bottom, right = source_top + source_status.shape[0], source_left + source_status.shape[1]
    for row in range(height):
        i, weight = (row + row_offset) // step, (row + row_offset) % step / step
        for j in range(node_rows.shape[1] - 1):
            # The epsilon breaks ties for centres on a pixel edge.
            y0 = node_rows[i, j] + weight * (node_rows[i + 1, j] - node_rows[i, j]) + 1e-6
            x0 = node_cols[i, j] + weight * (node_cols[i + 1, j] - node_cols[i, j]) + 1e-6
            y1 = node_rows[i, j + 1] + weight * (node_rows[i + 1, j + 1] - node_rows[i, j + 1])
            x1 = node_cols[i, j + 1] + weight * (node_cols[i + 1, j + 1] - node_cols[i, j + 1])
            y_slope, x_slope = (y1 + 1e-6 - y0) / step, (x1 + 1e-6 - x0) / step
            start = j * step - col_offset
            for col in range(max(0, start), min(width, start + step)):
                y, x = y0 + (col - start) * y_slope, x0 + (col - start) * x_slope
                if source_top <= y < bottom and source_left <= x < right:
                    source_row = np.uint64(np.int64(y) - source_top)
                    source_col = np.uint64(np.int64(x) - source_left)
                    status[row, col] = source_status[source_row, source_col]
                    for band in range(len(values)):
                        values[band, row, col] = source_values[band, source_row, source_col]
