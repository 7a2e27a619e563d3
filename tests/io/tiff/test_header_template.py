from unittest import mock

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.crs import CRS

from rsclass.geo.grid import Grid
from rsclass.io.tiff import header_template
from rsclass.io.tiff.write import create_class_map

CLASSES = [(1, "Water", (0, 0, 255))]


def write_map(path, crs, transform, name, date):
    grid = Grid(3, 4, CRS.from_user_input(crs), transform)
    tags = {"RSCLASS_SCENE": name, "RSCLASS_DATE": date}
    with create_class_map(path, grid, CLASSES, tags) as writer:
        writer.write(np.ones((3, 4), np.uint8))
    return [file.read_bytes() for file in sorted(path.parent.glob(f"{path.name}*"))]


@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326", "+proj=eqearth +lon_0=7"])
@pytest.mark.parametrize("name", ["b-2", "a&b", "Río", "longer"])
@pytest.mark.parametrize("rotation", [0, 30])
def test_patched_header_equals_gdal_header(tmp_path, crs, name, rotation):
    first = crs, Affine(1, 0, 10, 0, -1, 50), "a_1", "2020-01-01"
    second = crs, Affine(0.3, 0, -7.1, 0, -0.2, 9) @ Affine.rotation(rotation), name, "2023-08-15"
    header_template._templates.clear()
    expected = write_map(tmp_path / "gdal.tif", *second)
    header_template._templates.clear()
    write_map(tmp_path / "first.tif", *first)

    with mock.patch.object(rasterio, "open", wraps=rasterio.open) as gdal_open:
        assert write_map(tmp_path / "patched.tif", *second) == expected
    # A template requires a GeoTIFF CRS, a north-up grid and an unescaped name of the same length.
    is_patchable = crs.startswith("EPSG") and name == "b-2" and rotation == 0
    assert gdal_open.called != is_patchable
