"""A class raster and zones on the default test grid."""

import numpy as np
import pyogrio.raw
import pyproj
import rasterio
import shapely

from tests.rasters import UTM, write_raster


def write_class_map(path, values, names=None, **profile):
    write_raster(path, values, **{"nodata": 0, **profile})
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(**{f"CLASS_{value}": name for value, name in (names or {}).items()})
    return path


def make_classes(rows=300, cols=40):
    """Return blocks of the classes 1 to 3 and nodata, with speckle, across two stripes."""
    rng = np.random.default_rng(3)
    blocks = rng.integers(0, 4, (rows // 5, cols // 5)).repeat(5, 0).repeat(5, 1)
    speckle = rng.integers(1, 4, blocks.shape)
    return np.where(rng.random(blocks.shape) < 0.1, speckle, blocks).astype(np.uint8)


def convert_to_map(geometry, crs=UTM["crs"]):
    """Convert from the test grid's (column, row) to `crs`."""
    transformer = pyproj.Transformer.from_crs(UTM["crs"], crs, always_xy=True)
    return shapely.transform(
        geometry, lambda x, y: transformer.transform(*UTM["transform"] @ (x, y)), interleaved=False
    )


def write_zones(path, geometries, crs=UTM["crs"], **fields):
    """Write `geometries`, which are in the test grid's (column, row)."""
    shapes = shapely.to_wkb([convert_to_map(geometry, crs) for geometry in geometries])
    columns = [np.array(cells) for cells in fields.values()]
    pyogrio.raw.write(path, shapes, columns, list(fields), geometry_type="Unknown", crs=crs)
    return path
