"""Buffer part of a raster in a temporary file, to read it back in windows of another shape."""

import tempfile
import weakref

import numpy as np

_MAX_PIECE_WIDTH = 1 << 14  # a read loads complete rows of each piece that it overlaps


class TileSpool:
    """Stores 2-D tiles of one data type. The file is deleted when the spool is collected."""

    def __init__(self, dtype: np.dtype) -> None:
        self._dtype = dtype
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by the finaliser)
        weakref.finalize(self, self._file.close)
        self._pieces: list[tuple[int, int, int, int, int]] = []  # top, left, shape, file offset

    def add(self, top: int, left: int, tile: np.ndarray) -> None:
        for start in range(0, tile.shape[1], _MAX_PIECE_WIDTH):
            piece = np.ascontiguousarray(tile[:, start : start + _MAX_PIECE_WIDTH])
            self._pieces.append(
                (top, left + start, len(piece), piece.shape[1], self._file.seek(0, 2))
            )
            self._file.write(piece.data)

    def read(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        """Return a window, with 0 where no tile has been added."""
        result = np.zeros((height, width), self._dtype)
        for row, col, row_count, col_count, offset in self._pieces:
            if col >= left + width or col + col_count <= left:
                continue
            start, end = max(top, row), min(top + height, row + row_count)
            if start < end:
                rows = np.empty((end - start, col_count), self._dtype)
                self._file.seek(offset + (start - row) * rows.strides[0])
                self._file.readinto(rows.data)
                overlap = rows[:, max(0, left - col) : left + width - col]
                first_col = max(0, col - left)
                result[start - top : end - top, first_col : first_col + overlap.shape[1]] = overlap
        return result
