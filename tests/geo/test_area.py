import numpy as np
import pytest
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.geo.area import PixelAreas
from rsclass.geo.grid import Grid

MERCATOR_60N = 8_399_737.89


def measure_hectares(crs, transform, codes=None):
    codes = np.ones((10, 10), np.uint8) if codes is None else codes
    areas = PixelAreas(Grid(*codes.shape, CRS.from_user_input(crs), transform))
    return areas.measure_codes(Window(0, 0, *codes.shape[::-1]), codes).area / 10_000


@pytest.mark.parametrize(
    ("crs", "transform", "expected"),
    [
        ("EPSG:32633", Affine(30, 0, 500_000, 0, -30, 5e6) @ Affine.rotation(30), 9.0),
        ("EPSG:32633", Affine(30, 0, 500_000, 0, 30, 5e6), 9.0),
        ("EPSG:4326", Affine(0.01, 0, 10, 0, -0.01, 60.1), 6207.5),
        ("EPSG:3857", Affine(100, 0, 0, 0, -100, MERCATOR_60N + 500), 25.08),
        ("EPSG:2263", Affine(10, 0, 1e6, 0, -10, 200_000), 0.092903),
        ("EPSG:3031", Affine(100, 0, -500, 0, -100, 500), 100 / 0.97277**2),
        ('LOCAL_CS["site",UNIT["metre",1]]', Affine(10, 0, 0, 0, -10, 0), 1.0),
    ],
)
def test_ground_area_of_100_pixels(crs, transform, expected):
    assert measure_hectares(crs, transform)[1] == pytest.approx(expected, rel=1e-3)


def test_utm_area_is_scale_corrected_far_outside_zone():
    assert measure_hectares("EPSG:32633", Affine(100, 0, 1_500_000, 0, -100, 0))[
        1
    ] == pytest.approx(97.6, 0.002)


def test_class_area_depends_on_latitude():
    codes = np.ones((1800, 360), np.uint8)
    codes[600:1200] = 2  # within 30 degrees of the equator: half the globe
    area = measure_hectares("EPSG:4326", Affine(1, 0, -180, 0, -0.1, 90), codes)
    assert area[1:3] == pytest.approx([51_006_562_172 / 2] * 2, rel=0.004)


def test_grid_without_crs_has_counts_but_no_area():
    areas = PixelAreas(Grid(1, 5))
    counts = areas.measure_codes(Window(0, 0, 5, 1), np.array([[3, 3, 0, 3, 255]], np.uint8))
    assert not areas.is_known
    assert counts.pixels[[0, 3, 255]].tolist() == [1, 3, 1]


def test_counts_exceed_int32_range():
    counts = PixelAreas(Grid(1, 1)).measure_codes(Window(0, 0, 1, 1), np.ones((1, 1), np.uint8))
    counts.pixels *= 1_500_000_000
    counts.add(counts)
    assert counts.pixels[1] == 3_000_000_000
