import numpy as np
import pytest
import rasterio

import rsclass
from rsclass.model.model import serialise_model
from tests.commands import OLINDA, get_error_line
from tests.rasters import make_noise, write_raster


def read_olinda():
    with rasterio.open(OLINDA) as scene:
        return scene.read()


def run_reference_lloyd(features, centres, pass_count, is_cosine=False, whitening_matrix=None):
    if is_cosine:
        features = features / np.linalg.norm(features, axis=1, keepdims=True)
    for _ in range(pass_count):
        differences = features[:, None] - centres
        labels = (
            ((differences if whitening_matrix is None else differences @ whitening_matrix.T) ** 2)
            .sum(2)
            .argmin(1)
        )
        centres = np.array([features[labels == i].mean(0) for i in range(len(centres))])
        if is_cosine:
            centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return centres


def sort_centres(centres):
    return centres[centres[:, 3].argsort()]


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("uint8", {"scale": 0.002, "offset": 0.1}),
        ("float32", {}),
        ("uint8", {"normalize": "log"}),
        ("uint8", {"metric": "cosine"}),
        ("uint8", {"metric": "mahalanobis"}),
    ],
)
def test_sample_all_matches_in_memory_lloyd_from_the_sampled_fit(tmp_path, dtype, options):
    pixels = read_olinda().astype(dtype)
    halves = [
        write_raster(tmp_path / f"{i}.tif", half) for i, half in enumerate(np.split(pixels, 2, 1))
    ]
    options = {"k": 4, "params": {"max_iter": 4, "tol": 0}, **options}

    sampled_model = rsclass.fit(halves, **options)
    exact_model = rsclass.fit(halves, sample="all", **options)

    values = pixels.reshape(6, -1) * float(options.get("scale", 1)) + options.get("offset", 0)
    features = sampled_model.normaliser.apply(values, np.float64).T
    is_cosine = options.get("metric") == "cosine"
    expected = run_reference_lloyd(
        features, sampled_model.centres, 4, is_cosine, sampled_model.metric.matrix
    )
    assert exact_model.fit_metadata["passes"] == 4
    assert exact_model.fit_metadata["pixels"] == len(features)
    assert not np.allclose(sort_centres(sampled_model.centres), sort_centres(expected), atol=1e-4)
    assert np.allclose(sort_centres(exact_model.centres), sort_centres(expected), atol=2e-5)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_model_is_independent_of_jobs_tile_size_and_layout(tmp_path, dtype):
    pixels = (make_noise(rows=600, cols=530) * 1.1).astype(dtype)
    pixels[:, :520, :520] *= np.arange(520) % 7 > 0
    strips = write_raster(tmp_path / "strips.tif", pixels, compress="deflate")
    tiles = write_raster(tmp_path / "tiles.tif", pixels, tiled=True)
    options = {"sample": "all", "k": 4, "params": {"max_iter": 3}}

    strip_model = rsclass.fit(strips, jobs=1, **options)
    tile_model = rsclass.fit(tiles, jobs=3, tile_size=64, **options)

    assert serialise_model(strip_model) == serialise_model(tile_model)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_passes_exclude_saturated_pixels_and_empty_tiles(tmp_path, dtype):
    pixels = make_noise(rows=600, dtype=dtype)
    pixels[0, 0, :100] = 65_000
    pixels[:, 512:] = 0
    scene = write_raster(tmp_path / "scene.tif", pixels)

    model = rsclass.fit(scene, sample="all", k=4)

    assert model.fit_metadata["pixels"] == 512 * 300 - 100


@pytest.mark.parametrize("method", [("--algorithm", "kmedoids"), ("--metric", "manhattan")])
def test_methods_without_means_are_rejected(tmp_path, method):
    output = tmp_path / "map.tif"
    message = get_error_line("classify", OLINDA, "-o", output, "--sample", "all", *method, status=2)
    assert "--sample all runs Lloyd's algorithm" in message
