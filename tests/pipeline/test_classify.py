import json

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st

import rsclass
from tests.commands import OLINDA, read_legend_rows
from tests.rasters import make_noise, read_band, write_raster

FUZZ_SETTINGS = settings(derandomize=True, max_examples=12, deadline=None)


def classify_pixels(directory, pixels, profile=None, **options):
    scene = write_raster(directory / "scene.tif", pixels, **(profile or {}))
    rsclass.classify(scene, directory / "map.tif", figure=False, overwrite=True, **options)
    return read_band(directory / "map.tif"), read_legend_rows(directory / "map.tif")


def get_pixel_counts(legend):
    return [int(row["pixels"]) for row in legend]


@pytest.mark.parametrize("normalize", ["mean", "log", "zscore", "minmax", "none"])
def test_labels_and_distances_match_brute_force_search(tmp_path, normalize):
    output = tmp_path / "map.tif"
    options = {"scale": 0.002, "offset": -0.01, "distance_map": True, "figure": False}
    rsclass.classify(OLINDA, output, k=12, normalize=normalize, **options)
    model = json.loads((tmp_path / "map.model.json").read_text())
    with rasterio.open(OLINDA) as scene:
        values = scene.read().reshape(6, -1).T * 0.002 - 0.01
    features = (values - model["normaliser"]["centre"]) * model["normaliser"]["weight"]
    if normalize == "log":
        features = np.log(np.maximum(features, 0.01))
    squared_distances = ((features[:, None] - np.array(model["centres"])) ** 2).sum(2)

    labels = read_band(output).ravel()
    assert (
        squared_distances[np.arange(len(labels)), labels - 1] - squared_distances.min(1)
    ).max() < 1e-5
    distances = read_band(tmp_path / "map.distance.tif").ravel()
    assert np.allclose(distances, np.sqrt(squared_distances.min(1)), atol=1e-4)
    for row in read_legend_rows(output):
        members = values[labels == int(row["value"])]
        assert int(row["pixels"]) == len(members)
        assert float(row["mean_nir"]) == pytest.approx(members[:, 3].mean(), rel=1e-6)


@FUZZ_SETTINGS
@given(
    jobs=st.sampled_from([1, 4]),
    tile_size=st.sampled_from([None, 50, 64, 256]),
    layout=st.sampled_from([{"blockysize": 3}, {"tiled": True}, {"tiled": True, "blockxsize": 48}]),
    compress=st.sampled_from(["deflate", "lzw"]),
    interleave=st.sampled_from(["pixel", "band"]),
    sample=st.sampled_from([3000, 100_000]),
)
def test_result_is_independent_of_threads_tiles_and_storage(
    tmp_path_factory, jobs, tile_size, layout, compress, interleave, sample
):
    directory, pixels = tmp_path_factory.mktemp("layout"), make_noise(4, 301, 299)
    pixels[:, 100:, 130:] = 0
    options = {"k": 5, "sample": sample, "band_names": "blue,green,red,nir"}
    expected, expected_legend = classify_pixels(directory, pixels, **options)
    profile = layout | {"compress": compress, "interleave": interleave}
    labels, legend = classify_pixels(
        directory, pixels, profile, jobs=jobs, tile_size=tile_size, **options
    )
    assert np.array_equal(labels, expected)
    assert legend == expected_legend
    assert get_pixel_counts(legend) == np.bincount(labels.ravel())[1:].tolist()


@FUZZ_SETTINGS
@given(seed=st.integers(0, 1000), band=st.integers(0, 2))
def test_doubling_a_band_changes_no_label(tmp_path_factory, seed, band):
    directory, pixels = tmp_path_factory.mktemp("double"), make_noise(3, 30, 30, seed=seed)
    expected, _ = classify_pixels(directory, pixels, k=4)
    pixels[band] *= 2
    assert np.array_equal(classify_pixels(directory, pixels, k=4)[0], expected)


def test_disk_cache_does_not_change_map(tmp_path, monkeypatch):
    expected, _ = classify_pixels(tmp_path, make_noise(), {"compress": "deflate"}, tile_size=64)
    monkeypatch.setattr("rsclass.scene.cache.MAX_BUFFERED_BYTES", 200_000)
    monkeypatch.setattr("rsclass.io.tile_cache.MAX_DISK_BYTES", 400_000)
    assert np.array_equal(
        classify_pixels(tmp_path, make_noise(), {"compress": "deflate"}, tile_size=64)[0], expected
    )


def test_partial_edge_tiles_are_labelled(tmp_path):
    assert (
        np.count_nonzero(classify_pixels(tmp_path, make_noise(3, 65, 129), tile_size=64)[0]) == 8385
    )


def test_nan_and_infinity_are_nodata(tmp_path):
    pixels = np.repeat([1, 5], 50).reshape(10, 10) * np.ones((3, 1, 1), "f4")
    pixels = pixels.astype("f4")
    pixels[1, 0, 0], pixels[1, 9, 9] = np.nan, np.inf
    labels, legend = classify_pixels(tmp_path, pixels, k=2)
    assert (labels[0, 0], labels[9, 9], get_pixel_counts(legend)) == (0, 0, [49, 49])


def test_untagged_zero_border_is_nodata(tmp_path):
    pixels = np.zeros((3, 20, 20), "u2")
    pixels[:, 2:18, 2:10], pixels[:, 2:18, 10:18] = 100, 900
    labels, _ = classify_pixels(tmp_path, pixels, k=2)
    assert np.bincount(labels.ravel()).tolist() == [144, 128, 128]
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert (dataset.dtypes, dataset.nodata) == (("uint8",), 0)


def test_nodata_is_excluded_from_band_mean(tmp_path):
    pixels = np.repeat([-(2**31), 100, 300], [20, 40, 40]).reshape(10, 10).astype("i4")
    _, legend = classify_pixels(tmp_path, pixels, {"nodata": -(2**31)}, k=2)
    assert get_pixel_counts(legend) == [40, 40]
    assert rsclass.Model.load(tmp_path / "map.model.json").normaliser.centre.tolist() == [200]


@pytest.mark.parametrize(
    ("values", "counts", "dtype", "k", "means"),
    [
        ([10, 20, 90], [50, 30, 20], "u1", 5, {10: 50, 20: 30, 90: 20}),
        ([100_000, 100_001], [50, 50], "f4", 2, {100_000: 50, 100_001: 50}),
        ([5, 9, 200], [98, 1, 1], "u1", 3, {5: 98, 9: 1, 200: 1}),
        ([1, 2, 250, 255], [25] * 4, "u1", 2, {1.5: 50, 252.5: 50}),
        ([7], [100], "u1", 12, {7: 100}),
    ],
)
def test_degenerate_distributions_are_clustered(tmp_path, values, counts, dtype, k, means):
    _, legend = classify_pixels(
        tmp_path, np.repeat(values, counts).reshape(10, 10).astype(dtype), k=k
    )
    assert {float(row["mean_band1"]): int(row["pixels"]) for row in legend} == means
    assert [int(row["value"]) for row in legend] == list(range(1, len(means) + 1))


def test_255_classes_fit_in_a_map(tmp_path):
    labels, _ = classify_pixels(tmp_path, np.arange(1, 401, dtype="u2").reshape(20, 20), k=255)
    assert np.unique(labels).tolist() == list(range(1, 256))


def test_few_saturated_pixels_form_no_cluster(tmp_path):
    pixels = make_noise(4, 100, 100) + 1000
    for band in range(4):
        pixels[band, band, :3] = 65535
    assert min(get_pixel_counts(classify_pixels(tmp_path, pixels, k=6)[1])) > 1000


def test_few_valid_pixels_in_large_scene_are_sampled(tmp_path):
    pixels = np.zeros((2, 5000, 5000), "u1")
    pixels[:, 4321, 1230:1236] = [10, 10, 10, 90, 90, 90]
    assert get_pixel_counts(classify_pixels(tmp_path, pixels, {"tiled": True}, k=2)[1]) == [3, 3]


def test_empty_band_is_excluded_and_incomplete_band_is_logged(tmp_path, caplog):
    pixels = make_noise(4, 40, 40)
    pixels[1], pixels[2, :10] = 0, 0
    labels, legend = classify_pixels(tmp_path, pixels, {"nodata": 0}, k=2)
    assert np.count_nonzero(labels) == 1200
    assert "mean_band2" not in legend[0]
    assert "no valid pixel: band2" in caplog.text
    assert "band3 alone has no data in about 25%" in caplog.text


@pytest.mark.parametrize(
    "transform",
    [Affine(30, 0, 5e5, 0, -30, 5e6) @ Affine.rotation(30), Affine(30, 0, 5e5, 0, 30, 5e6)],
)
def test_rotated_and_south_up_grids_are_preserved(tmp_path, transform):
    pixels = np.full((2, 10, 10), 900, "u2")
    pixels[:, 0] = 100
    labels, legend = classify_pixels(tmp_path, pixels, {"transform": transform}, k=2)
    assert (labels[0] == 1).all()
    assert [float(row["area_ha"]) for row in legend] == [0.9, 8.1]
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert (dataset.transform, dataset.crs) == (transform, "EPSG:32633")


def test_missing_crs_leaves_hectares_blank_and_warns(tmp_path, caplog):
    _, legend = classify_pixels(
        tmp_path, make_noise(2, 10, 10), {"crs": None, "transform": None}, k=2
    )
    assert sum(get_pixel_counts(legend)) == 100
    assert {row["area_ha"] for row in legend} == {""}
    assert "no CRS" in caplog.text


def test_pooled_scenes_are_weighted_by_valid_area(tmp_path):
    fine = write_raster(tmp_path / "a.tif", np.full((2, 400, 400), 100, "u2"))
    coarse = np.full((2, 400, 400), 900, "u2")
    coarse[:, :100] = 0
    coarse = write_raster(tmp_path / "b.tif", coarse, transform=Affine(60, 0, 6e5, 0, -60, 5e6))
    model = rsclass.fit([fine, coarse], k=2, sample=20_000)
    assert model.compute_class_fractions() == pytest.approx([0.25, 0.75], abs=0.01)
