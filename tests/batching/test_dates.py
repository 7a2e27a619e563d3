"""Batches of several acquisitions: their models, mosaic and totals."""

import json
import shutil

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from PIL import Image

import rsclass
from rsclass.batching.acquisitions import split_by_overlap
from rsclass.batching.probes import Reading, iter_probes
from rsclass.landcover.covers import Cover
from rsclass.maps.classmap import open_map
from tests.batches import (
    FOREST,
    WATER,
    make_uniform_pixels,
    read_csv_rows,
    read_output_files,
    write_tile,
)
from tests.commands import OLINDA
from tests.rasters import SIX_ROLES, read_band

SIDE = 96
CLEAR_QA, CLOUD_QA = 21824, 22280


def read_summer():
    with rasterio.open(OLINDA) as scene:
        return scene.read()[:, 100 : 100 + 2 * SIDE : 2, -2 * SIDE :: 2]


def make_autumn():
    """Return the summer scene under a low sun, with less near infrared."""
    gains = np.array([0.7, 0.65, 0.7, 0.45, 0.6, 0.6])[:, None, None]
    return (read_summer() * gains).astype("u1")


def add_cloud(pixels, columns):
    cloudy = pixels.copy()
    noise = np.random.default_rng(0).integers(0, 6, cloudy[0, :, columns].shape)
    cloudy[:, :, columns] = np.array([245, 235, 245, 190, 220, 190])[:, None, None] + noise
    return cloudy


def write_scene(path, pixels, col=0):
    return write_tile(path, pixels, col, names=SIX_ROLES)


def write_masked_scene(path, pixels, cloud_columns, col=0):
    quality = np.full(pixels.shape[1:], CLEAR_QA, "u2")
    quality[:, cloud_columns] = CLOUD_QA
    names = (*SIX_ROLES[: len(pixels)], "QA_PIXEL")
    return write_tile(path, np.vstack([pixels, quality[None]]), col, names=names)


def run_batch(directory, **options):
    return rsclass.batch(directory / "in", directory / "out", **{"figure": False} | options)


def read_model_names(directory):
    return {row["scene"]: row["model"] for row in read_csv_rows(directory / "out/summary.csv")}


def read_manifest(directory):
    return json.loads((directory / "out/.rsclass/batch.json").read_text())


@pytest.fixture(scope="module")
def seasons(tmp_path_factory):
    directory = tmp_path_factory.mktemp("seasons")
    write_scene(directory / "in/july.tif", read_summer())
    write_scene(directory / "in/nov.tif", make_autumn())
    run_batch(directory)
    return directory


def test_each_date_is_mapped_as_when_classified_alone(seasons, tmp_path):
    rsclass.classify(seasons / "in/nov.tif", tmp_path / "nov.tif", figure=False)

    assert_array_equal(read_band(seasons / "out/nov.tif"), read_band(tmp_path / "nov.tif"))
    assert set(read_model_names(seasons).values()) == {"model.json", "model.2.json"}
    assert read_manifest(seasons)["format"] == 2


def test_argument_order_has_no_effect(seasons):
    rsclass.batch([seasons / "in/nov.tif", seasons / "in/july.tif"], seasons / "b", figure=False)

    assert read_output_files(seasons / "b") == read_output_files(seasons / "out")


def test_explicit_k_keeps_one_model_in_any_order(seasons):
    paths = sorted((seasons / "in").iterdir())
    rsclass.batch(paths, seasons / "k1", k=4, figure=False)
    rsclass.batch(paths[::-1], seasons / "k2", k=4, figure=False)

    assert read_output_files(seasons / "k1") == read_output_files(seasons / "k2")
    assert not (seasons / "k1/model.2.json").exists()


def test_added_scenes_join_their_group_or_start_one(seasons, tmp_path):
    for name in ("in", "out"):
        shutil.copytree(seasons / name, tmp_path / name)
    write_scene(tmp_path / "in/a.tif", make_autumn()[:, :, 60:], col=60)
    write_scene(tmp_path / "in/nov_east.tif", make_autumn(), col=SIDE)
    write_scene(tmp_path / "in/b_2020-05-01.tif", read_summer()[:, :40, :40])

    summary = run_batch(tmp_path)

    models = read_model_names(tmp_path)
    assert (summary.scenes, summary.skipped) == (5, 2)
    assert models["a"] == models["nov_east"] == models["nov"] == read_model_names(seasons)["nov"]
    assert models["b_2020-05-01"] == "model.3.json"
    expected_files = read_output_files(tmp_path / "out")
    assert run_batch(tmp_path).skipped == 5
    assert read_output_files(tmp_path / "out") == expected_files

    (tmp_path / "out/model.2.json").write_text("{}")
    with pytest.raises(rsclass.RsclassError, match=r"model\.2\.json: it is not the model"):
        run_batch(tmp_path)


def test_overlapping_tiles_of_one_image_share_a_model(tmp_path):
    for col in (0, 8, 50):
        write_scene(tmp_path / f"in/{col}.tif", read_summer()[:, :, col : col + 60], col)

    run_batch(tmp_path)

    assert list(read_manifest(tmp_path)["groups"].values()) == ["model.json"]


def test_undated_tiles_group_by_path_similarity():
    tiles = [("a_july", 0), ("a_nov", 0), ("b_july", 1), ("b_nov", 1), ("c_nov", 2)]
    bounds = [value for _, x in tiles for value in (x, 0, x + 1, 1)]
    readings = {
        index: dict.fromkeys(probes, Reading(1, (len(tiles[index][0]),)))
        for index, probes in iter_probes(bounds)
    }

    groups = split_by_overlap("p", dict(enumerate(name for name, _ in tiles)), readings, {})

    assert sorted(groups.values()) == [[0, 2], [1, 3, 4]]


def test_mosaic_totals_and_overview_show_the_clear_observations(tmp_path):
    write_scene(tmp_path / "in/a & b.tif", add_cloud(read_summer(), slice(0, 30)))
    write_scene(tmp_path / "in/c.tif", add_cloud(read_summer(), slice(40, 80)))

    summary = run_batch(tmp_path, figure=True)

    directory = (tmp_path / "out").rename(tmp_path / "moved")
    upper, lower = read_band(directory / "a & b.tif"), read_band(directory / "c.tif")
    is_replaced = (upper >= Cover.CLOUD) & (lower < Cover.CLOUD)
    mosaic = read_band(directory / "mosaic.vrt")
    assert is_replaced[:, :28].mean() > 0.9
    assert_array_equal(mosaic, np.where(is_replaced, lower, upper))
    class_map = open_map(directory / "mosaic.vrt")
    assert_array_equal(np.vstack([*map(class_map.read, class_map.iter_windows())]), mosaic)
    assert all(row.pixels == (mosaic == row.entry.value).sum() for row in summary.rows)
    shares = {row["scene"]: row["cloud_share"] for row in read_csv_rows(directory / "summary.csv")}
    assert float(shares["c"]) == pytest.approx(40 / SIDE, abs=0.05)
    cloud = next(entry for entry in summary.model.legend if entry.cover == Cover.CLOUD)
    overview = np.asarray(Image.open(directory / "overview.png").convert("RGB"))
    assert (overview == cloud.rgb).all(2).mean() < 0.02


def test_clear_pixels_of_a_masked_scene_are_above_an_unmasked_cloudy_scene(tmp_path):
    write_scene(tmp_path / "in/a_2020-01-01.tif", add_cloud(read_summer(), slice(50, None)))
    write_masked_scene(tmp_path / "in/b_2020-01-17.tif", make_autumn(), slice(0, 60))

    run_batch(tmp_path, cloud_buffer=0)

    masked, mosaic = (read_band(tmp_path / "out" / n) for n in ("b_2020-01-17.tif", "mosaic.vrt"))
    is_clear = (masked > 0) & (masked < Cover.CLOUD)
    assert is_clear[:, 60:].mean() > 0.9 and mosaic.all()
    assert_array_equal(mosaic[is_clear], masked[is_clear])


@pytest.mark.parametrize("scale", [1, 30])
def test_ground_that_is_masked_on_every_date_counts_once(tmp_path, scale):
    side = 20 * scale
    for name, spectrum, columns, col in (("a", WATER, (0, 12), 0), ("b", FOREST, (0, 18), 4)):
        pixels = make_uniform_pixels(spectrum, side, side)
        cloud_columns = slice(*(scale * column for column in columns))
        write_masked_scene(tmp_path / f"in/{name}.tif", pixels, cloud_columns, col * scale)

    summary = run_batch(tmp_path, k=2, cloud_buffer=0)

    expected_count = (12 + 2) * scale * side
    assert summary.ground["cloud"].pixels == pytest.approx(expected_count, rel=0.01)
    assert summary.ground["cloud"].hectares == pytest.approx(0.09 * expected_count, rel=0.01)
    assert "ha stays under masked cloud" in summary.describe_ground()
    assert summary.mapped.pixels == 10 * scale * side


def test_date_without_a_valid_pixel_gets_an_empty_map(tmp_path):
    write_masked_scene(tmp_path / "in/a_2020-01-01.tif", read_summer(), slice(None))
    write_masked_scene(tmp_path / "in/b_2020-01-17.tif", read_summer(), slice(0))

    summary = run_batch(tmp_path)

    assert not summary.failures and not read_band(tmp_path / "out/a_2020-01-01.tif").any()
    assert (summary.mapped.pixels, summary.ground["cloud"].pixels) == (SIDE**2, 0)
