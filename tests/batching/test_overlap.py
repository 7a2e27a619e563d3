import numpy as np
import pytest
from affine import Affine
from PIL import Image
from rasterio.warp import transform, transform_geom
from shapely import box, union_all
from shapely.geometry import mapping, shape

import rsclass
from rsclass.maps.classmap import open_map
from tests.batches import (
    FOREST,
    WATER,
    make_uniform_pixels,
    read_csv_rows,
    sum_legend_column,
    write_tile,
)
from tests.rasters import UTM, read_band, write_raster


def run_batch(directory, **options):
    return rsclass.batch(directory / "*.tif", directory / "out", k=2, **{"figure": False} | options)


@pytest.mark.parametrize("options", [{}, {"cog": True, "co": {"COMPRESS": "LZW"}}])
def test_overlap_counts_once_and_nodata_exposes_lower_map(tmp_path, options):
    first_row_missing = make_uniform_pixels(WATER)
    first_row_missing[:, 0] = 0
    write_tile(tmp_path / "a.tif", first_row_missing, nodata=0)
    write_tile(tmp_path / "b.tif", make_uniform_pixels(FOREST), col=6)
    lower_half_missing = make_uniform_pixels(FOREST)
    lower_half_missing[:, 5:] = 0
    write_tile(tmp_path / "c.tif", lower_half_missing, nodata=0)

    summary = run_batch(tmp_path, **options)

    mosaic = read_band(tmp_path / "out/mosaic.vrt")
    assert mosaic.shape == (10, 16) and mosaic.all()
    assert sorted(row.pixels for row in summary.rows) == [9 * 6, 100 + 6]
    assert [row.pixels for row in summary.rows] == np.bincount(mosaic.ravel())[1:].tolist()
    assert sum_legend_column(tmp_path / "out") == pytest.approx(160 * 0.09)
    class_map = open_map(tmp_path / "out/mosaic.vrt")
    assert np.array_equal(np.vstack([*map(class_map.read, class_map.iter_windows())]), mosaic)
    assert class_map.names == {entry.value: entry.name for entry in summary.model.legend}
    assert summary.overlap.pixels == 90 + 100 + 50 - 160
    assert sum(int(row["pixels"]) for row in read_csv_rows(tmp_path / "out/summary.csv")) == 240


def test_fine_map_within_coarse_map_counts_once(tmp_path):
    write_tile(tmp_path / "coarse.tif", make_uniform_pixels(FOREST))
    fine = UTM["transform"] @ Affine.translation(2, 2) @ Affine.scale(1 / 3)
    write_raster(tmp_path / "fine.tif", make_uniform_pixels(WATER, 9, 9), transform=fine)

    summary = run_batch(tmp_path)

    assert sorted(row.hectares for row in summary.rows) == pytest.approx([0.81, 8.19])
    assert sorted(row.percent for row in summary.rows) == pytest.approx([9, 91])
    assert read_band(tmp_path / "out/mosaic.vrt").shape == (30, 30)


@pytest.mark.parametrize(("zones", "longitude"), [((33, 34), 18), ((60, 1), 180)])
def test_overlap_counts_once_across_utm_zones(tmp_path, zones, longitude):
    footprints, (first_crs, _) = [], (f"EPSG:{32600 + zone}" for zone in zones)
    for zone, cover, shift in zip(zones, (WATER, FOREST), (-12_000, -4_000)):
        crs = f"EPSG:{32600 + zone}"
        (x,), (y,) = transform("EPSG:4326", crs, [longitude], [50])
        geotransform = Affine(30, 0, x + shift, 0, -30, y)
        write_raster(
            tmp_path / f"{zone}.tif",
            make_uniform_pixels(cover, 600, 600),
            crs=crs,
            transform=geotransform,
        )
        footprint = box(x + shift, y - 18_000, x + shift + 18_000, y)
        footprints.append(shape(transform_geom(crs, first_crs, mapping(footprint))))

    summary = run_batch(tmp_path, figure=True)

    assert summary.mapped.hectares == pytest.approx(union_all(footprints).area / 1e4, rel=1e-3)
    assert summary.overlap.hectares > 15_000
    for zone in zones:
        assert read_band(tmp_path / f"out/mosaic_EPSG{32600 + zone}.vrt").all()


def test_south_up_map_counts_once(tmp_path, caplog):
    write_tile(tmp_path / "a.tif", make_uniform_pixels(WATER))
    flipped = UTM["transform"] @ Affine.translation(5, 10) @ Affine.scale(1, -1)
    write_raster(tmp_path / "b.tif", make_uniform_pixels(FOREST), transform=flipped)

    assert run_batch(tmp_path, figure=True).mapped.pixels == 150
    assert "the mosaic lacks 1 map, such as b.tif" in caplog.text


def test_overview_shows_distant_maps(tmp_path):
    write_tile(tmp_path / "a.tif", make_uniform_pixels(WATER))
    write_tile(tmp_path / "b.tif", make_uniform_pixels(FOREST), col=10_000, row=10_000)

    summary = run_batch(tmp_path, figure=True)

    overview = np.asarray(Image.open(summary.files["overview"]).convert("RGB"))
    for entry in summary.model.legend:
        assert (overview == entry.rgb).all(2).mean() > 0.1
