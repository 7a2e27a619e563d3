"""Cloud and fill masks, decoded from a product's quality band."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from rasterio.windows import Window

from rsclass.bands.quality import evaluate_flag_tests, load_quality_encodings
from rsclass.errors import SceneError
from rsclass.geo.grid import Grid
from rsclass.io.raster import Raster
from rsclass.io.resample import ResampledBands
from rsclass.io.tile_cache import TileCache
from rsclass.jit import Kernel
from rsclass.scene.base import Status

_apply_lookup_table = Kernel("rsclass.geo.kernels", "apply_lookup_table")

_MAX_BUFFER_PIXELS = 1000
_METRES_PER_DEGREE = 111_320
_EPSILON = 1e-6  # includes the pixels that lie at exactly the buffer distance


@dataclass(frozen=True)
class QualityBand:
    """The raster bands that hold a product's quality flags."""

    raster: Raster
    encoding: str  # a table of bands/quality.toml
    indexes: tuple[int, ...] = (1,)

    @property
    def exclusion_rule(self) -> str:
        description = load_quality_encodings()[self.encoding].description
        source = self.raster.location.name
        if len(self.indexes) == 1 and len(self.raster.header.bands) > 1:
            source = f"band {self.raster.header.bands[self.indexes[0] - 1].name} of {source}"
        return f"{description}, from {source}"


class CloudMask:
    """A quality band on the scene's grid, with its cloud dilated by `buffer_metres`."""

    def __init__(
        self, quality: QualityBand, grid: Grid, buffer_metres: float, tile_cache: TileCache
    ) -> None:
        label = quality.raster.label
        self._encoding, self._grid, self._buffer_metres = quality.encoding, grid, buffer_metres
        self._bands = ResampledBands(quality.raster, quality.indexes, grid, tile_cache)
        self._pixel_metres = _get_pixel_metres(label, grid) if buffer_metres else (1, 1)
        if buffer_metres / min(self._pixel_metres) > _MAX_BUFFER_PIXELS:
            raise SceneError(
                f"{label}: --cloud-buffer {buffer_metres:g} is over "
                f"{_MAX_BUFFER_PIXELS} pixels. Give a smaller distance, in metres."
            )

    def read_status(self, window: Window) -> np.ndarray:
        """Return the Status that the quality band gives each pixel."""
        if not self._buffer_metres:
            return self._decode_window(window)
        from scipy.ndimage import distance_transform_edt

        halo_rows, halo_cols = (
            int(self._buffer_metres / side + _EPSILON) for side in self._pixel_metres
        )
        padded = self._grid.pad_window(window, (halo_rows, halo_cols))
        row, col = window.row_off - padded.row_off, window.col_off - padded.col_off
        end_row, end_col = row + window.height, col + window.width
        status = self._decode_window(padded)
        is_clear = status != Status.CLOUD.value
        if is_clear.any() and not is_clear.all():
            cloud_distances = distance_transform_edt(is_clear, self._pixel_metres)
            is_near_cloud = cloud_distances <= self._buffer_metres + _EPSILON
            status[is_near_cloud & (status == Status.VALID.value)] = Status.CLOUD
        return status[row:end_row, col:end_col]

    def _decode_window(self, window: Window) -> np.ndarray:
        flags = np.empty((len(self._bands.band_numbers), window.height, window.width), np.uint16)
        is_outside = self._bands.read(window, flags)
        band_statuses = np.empty(flags.shape, np.uint8)
        _apply_lookup_table(
            flags.ravel(), _build_status_table(self._encoding), band_statuses.ravel()
        )
        status = band_statuses[0] if len(band_statuses) == 1 else band_statuses.max(0)
        if is_outside is not None:
            status[is_outside] = Status.NODATA
        return status


@cache
def _build_status_table(encoding: str) -> np.ndarray:
    """Return the Status of each 16-bit flag value."""
    flags = np.arange(1 << 16, dtype=np.uint16)
    table = np.zeros(len(flags), np.uint8)
    rules = load_quality_encodings()[encoding]
    table[evaluate_flag_tests(rules.cloud, flags)] = Status.CLOUD
    table[evaluate_flag_tests(rules.fill, flags)] = Status.NODATA
    return table


def _get_pixel_metres(label: str, grid: Grid) -> tuple[float, float]:
    """Return the height and width of a pixel on the ground."""
    if grid.crs is None or grid.transform is None:
        raise SceneError(f"{label} has no CRS, which --cloud-buffer needs to measure metres.")
    width, height = grid.resolution
    if grid.crs.is_geographic:
        cos_latitude = np.cos(np.radians((grid.bounds[1] + grid.bounds[3]) / 2))
        return height * _METRES_PER_DEGREE, width * _METRES_PER_DEGREE * cos_latitude
    metres_per_unit = grid.crs.units_factor[1]
    return height * metres_per_unit, width * metres_per_unit
