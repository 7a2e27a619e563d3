"""Read any class raster as uint8 codes, whatever its data type and nodata value."""

import math
import threading
from collections.abc import Collection

import numpy as np
from rasterio.windows import Window

from rsclass.errors import SceneError
from rsclass.limits import MAX_CLASSES
from rsclass.maps.classmap import ClassMap

_MAX_VALUE = 2**53  # above it, a float is not an exact integer


class ClassCodes:
    """Assigns each class value a code from 1 when it is first read. Code 0 is nodata.

    Codes depend on the order of the reads, so no result may depend on their order.
    """

    def __init__(self, class_map: ClassMap, fill_values: Collection[int] = ()) -> None:
        self.class_map, self._lock = class_map, threading.Lock()
        self._nodata_values = {class_map.nodata, *fill_values} - {None}
        raster = class_map.raster
        self._masked_raster = raster if raster and raster.header.has_mask else None
        self._is_identity = class_map.dtype == np.uint8 and self._nodata_values == {0}
        self._values = list(range(256)) if self._is_identity else [0]

    def get_value(self, code: int) -> int:
        return self._values[code]

    def read(self, window: Window) -> np.ndarray:
        values = self.class_map.read_raw(window)
        if not self._masked_raster:
            return self._encode_values(values)
        is_valid = self._masked_raster.read_mask(self.class_map.band_number, window) != 0
        codes = np.zeros(values.shape, np.uint8)
        codes[is_valid] = self._encode_values(values[is_valid])
        return codes

    def _encode_values(self, values: np.ndarray) -> np.ndarray:
        if self._is_identity or not values.size:
            return values
        # Encoding runs is several times as fast as encoding pixels.
        flat = values.reshape(-1)
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
        run_values = flat[starts]
        distinct_values = np.unique(run_values)
        with self._lock:
            codes = np.array(list(map(self._assign_code, distinct_values)), np.uint8)
        run_codes = codes[distinct_values.searchsorted(run_values)]
        return run_codes.repeat(np.diff(starts, append=flat.size)).reshape(values.shape)

    def _assign_code(self, value: float) -> int:
        if any(value == nodata for nodata in self._nodata_values) or math.isnan(value):
            return 0
        if not (abs(float(value)) <= _MAX_VALUE and float(value).is_integer()):
            raise SceneError(
                f"{self.class_map.path}: contains the value {value!s}; expected a raster of "
                "integer classes."
            )
        if int(value) not in self._values[1:]:
            if len(self._values) > MAX_CLASSES:
                raise SceneError(
                    f"{self.class_map.path}: has over {MAX_CLASSES} distinct values; expected a "
                    "raster of classes."
                )
            self._values.append(int(value))
        return self._values.index(int(value), 1)
