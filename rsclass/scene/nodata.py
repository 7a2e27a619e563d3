"""Detect the pixels that have no data."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rsclass.errors import SceneError
from rsclass.jit import Constant, Kernel
from rsclass.options import ReadOptions

_flag_nodata = Kernel("rsclass.scene.kernels", "flag_nodata")
_flag_fill = Kernel("rsclass.scene.kernels", "flag_fill")

# Common border fills, which files often do not declare. Not 255, at which snow saturates.
DEFAULT_FILL_VALUES = (0, -9999, -32768, 65535)


class NodataDetector:
    """Computes the Status of pixels from their values.

    `nodata` has up to two values for each band. With `detect_fill`, a pixel that has one of
    DEFAULT_FILL_VALUES in all of `fill_band_indices`, by default every band, is nodata too. NaN and
    magnitudes above 1e30 always are.
    """

    def __init__(
        self,
        dtype: np.dtype,
        nodata: Sequence[Sequence[float]],
        detect_fill: bool = False,
        fill_band_indices: Sequence[int] = (),
    ) -> None:
        nodata = [[value for value in values if can_represent(dtype, value)] for values in nodata]
        # The kernel compares each band with exactly two values.
        pairs = [(values[0], values[-1]) if values else (0, 0) for values in nodata]
        self._nodata = np.array(pairs, dtype)
        self._has_nodata = np.array([bool(values) for values in nodata], np.uint8)
        self._is_float = Constant(int(dtype.kind == "f"))
        self._may_have_nodata = dtype.kind == "f" or any(nodata)
        self._fill_band_indices = np.array(fill_band_indices or range(len(nodata)), np.uint64)
        # A value that every band declares needs no second pass. The kernel takes exactly four.
        fills = [
            value
            for value in DEFAULT_FILL_VALUES
            if can_represent(dtype, value) and not all(value in values for values in nodata)
        ]
        self._fills = np.array((fills * 4)[:4], dtype) if detect_fill and fills else None

    def compute_status(self, values: np.ndarray) -> np.ndarray:
        """Return the status of C-contiguous (bands, rows, cols) values."""
        planes = values.reshape(len(values), -1)
        if self._may_have_nodata:
            status = np.empty(planes.shape[1], np.uint8)
            _flag_nodata(planes, self._nodata, self._has_nodata, self._is_float, status)
        else:
            status = np.zeros(planes.shape[1], np.uint8)
        if self._fills is not None:
            _flag_fill(
                planes, self._fill_band_indices, self._fills, np.empty(4096, np.uint8), status
            )
        return status.reshape(values.shape[1:])


@lru_cache(64)
def can_represent(dtype: np.dtype, value: float) -> bool:
    """Return whether a pixel of type `dtype` can equal `value`."""
    if dtype.kind == "f":
        return abs(value) <= float(np.finfo(dtype).max)
    return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value == int(value)


def resolve_nodata_values(
    source: str, dtype: np.dtype, tag: float | None, options: ReadOptions, fill: float | None = None
) -> tuple[float, ...]:
    """Return a band's nodata values, from its nodata `tag`, its product's `fill` and --nodata."""
    if isinstance(options.nodata, str):  # "none"
        return ()
    if options.nodata is not None:
        tag = options.nodata
        if dtype.kind != "f" and not can_represent(dtype, tag):
            raise SceneError(f"{source}: {dtype} pixels cannot be {tag:g}. Check --nodata.")
    values = (value for value in (tag, fill) if value is not None and can_represent(dtype, value))
    # Round to the band's type, so that a value still matches after promotion to a wider type.
    return tuple(dict.fromkeys(dtype.type(value).item() for value in values))
