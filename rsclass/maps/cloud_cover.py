"""The cloud in a map: the classes that hide the ground, and the pixels that were masked."""

import base64
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend
from rsclass.maps.statistics import MapStatistics
from rsclass.scene import Status

OBSCURING_COVERS = Cover.CLOUD, Cover.SHADOW
CLOUD_MASK_SIZE = 256  # the maximum width and height


def list_obscuring_values(legend: Legend) -> list[int]:
    return [entry.value for entry in legend if entry.cover in OBSCURING_COVERS]


def compute_cloud_fraction(statistics: MapStatistics, obscuring_values: list[int]) -> float | None:
    """Return the fraction of the observed pixels that is masked or mapped as cloud or shadow."""
    masked_count = int(statistics.excluded.pixels[Status.CLOUD])
    cloud_count = masked_count + int(statistics.pixels[obscuring_values].sum())
    observed_count = masked_count + statistics.mapped_pixel_count
    return cloud_count / observed_count if observed_count else None


def encode_cloud_mask(statuses: np.ndarray) -> str:
    """Encode the cloud in `statuses`, a sample of a scene's with sides up to CLOUD_MASK_SIZE."""
    return base64.b64encode(zlib.compress(np.packbits(statuses == Status.CLOUD).tobytes())).decode()


@dataclass(frozen=True, eq=False)
class CloudMask:
    """A coarse raster of the cloud that a quality band removed from a map, which has 0 there."""

    map_grid: Grid
    encoded: str  # from `encode_cloud_mask`
    cloud_pixel_count: int  # at the resolution of the map

    @cached_property
    def grid(self) -> Grid:
        source = self.map_grid
        height, width = (min(size, CLOUD_MASK_SIZE) for size in source.shape)
        transform = source.transform @ Affine.scale(source.width / width, source.height / height)
        return Grid(height, width, source.crs, transform)

    def read(self, window: Window) -> np.ndarray:
        """Return 1 for cloud, and 0 elsewhere."""
        packed = np.frombuffer(zlib.decompress(base64.b64decode(self.encoded)), np.uint8)
        bits = np.unpackbits(packed, count=self.grid.pixel_count)
        return bits.reshape(self.grid.shape)[window.toslices()]
