"""--train, from the training file to the map."""

import json

import numpy as np
import pytest
from affine import Affine

import rsclass
from rsclass.model.model import serialise_model
from tests.commands import get_error_line, read_legend_rows, run_command
from tests.rasters import UTM, read_band, write_raster
from tests.training.scenes import (
    NAMES,
    TRUTH,
    list_squares,
    make_pixels,
    make_square,
    write_features,
    write_scene,
)


@pytest.fixture
def scene(tmp_path):
    return write_scene(tmp_path / "scene.tif")


def test_map_has_names_codes_and_colours_of_polygons(scene, tmp_path):
    codes, colors = np.array([40, 7, 120]), ("#aa00aa", "128,128,128", "dark green")
    features = list_squares(
        lambda i: {"class": NAMES[i], "class_id": int(codes[i]), "color": colors[i]}
    )
    features += [make_square(-50, 0, **{"class": "Marsh", "class_id": 9, "color": "teal"})]
    training, output = write_features(tmp_path / "t.geojson", features), tmp_path / "map.tif"
    result = run_command("classify", scene, "--train", training, "-o", output, "--no-figure")

    assert (read_band(output) == codes[TRUTH]).mean() > 0.97
    legend = rsclass.Model.load(tmp_path / "map.model.json").legend
    assert [(e.value, e.name, e.color, e.cover.label) for e in legend] == [
        (7, "=Quarry", "#808080", "unknown"),
        (40, "Vineyard", "#aa00aa", "unknown"),
        (120, "forest", "#006400", "trees"),
    ]
    assert not read_legend_rows(output)[0]["name"].startswith("=")
    assert "cross-validated by polygon: 100.0% of 576 pixels" in result.stdout
    assert "outside the imagery are skipped: 'Marsh' (1)" in result.stderr
    assert "are not mapped: 'Marsh'" in result.stderr


def test_accuracy_holds_out_complete_polygons(tmp_path):
    # Each square has a unique spectrum and an arbitrary class, so only memorisation can succeed.
    random = np.random.default_rng(0)
    squares = random.uniform(500, 3000, (3, 6, 6)).repeat(10, axis=1).repeat(10, axis=2)
    scene = write_raster(tmp_path / "scene.tif", squares.astype("uint16"))
    training, output = write_features(tmp_path / "t.geojson", list_squares()), tmp_path / "map.tif"
    summary = rsclass.classify(scene, output, train=training, figure=False)

    validation = summary.to_json()["fitting"]["validation"]
    assert validation["overall_accuracy"] < 0.6
    assert validation["confusions"][0]["fraction"] > 0.2
    assessment = rsclass.assess(output, training)
    assert assessment.training_samples == 576
    assert assessment.overall_accuracy == pytest.approx(validation["overall_accuracy"], abs=0.02)


def test_coarse_map_with_errors_trains_a_finer_map(tmp_path):
    codes, truth = np.array([40, 60, 10], "uint8"), np.tile(TRUTH, (2, 2))
    scene = write_raster(tmp_path / "scene.tif", make_pixels(truth))
    coarse = codes[truth[2::4, 2::4]]
    coarse[:5, :15] = 10  # cleared since the map was made
    transform = UTM["transform"] @ Affine.scale(4)
    training = write_raster(tmp_path / "ESA_WorldCover_2021.tif", coarse, transform=transform)
    model = rsclass.fit(scene, train=training)

    assert [(entry.value, entry.name, entry.color) for entry in model.legend] == [
        (10, "Tree cover", "#006400"),
        (40, "Cropland", "#f096ff"),
        (60, "Bare or sparse vegetation", "#b4b4b4"),
    ]
    assert model.fit_metadata["validation"]["is_existing_map"]
    is_correct = rsclass.predict(scene, model).values == codes[truth]
    assert (coarse.repeat(4, axis=0).repeat(4, axis=1) == codes[truth]).mean() < 0.85
    assert min(is_correct.mean(), is_correct[:20, :60].mean()) > 0.93


def test_stacked_layer_separates_classes(tmp_path):
    optical = write_raster(tmp_path / "optical.tif", make_pixels(np.minimum(TRUTH, 1)))
    backscatter = np.where(TRUTH == 2, -7, -18) + np.random.default_rng(0).normal(size=TRUTH.shape)
    radar = write_raster(tmp_path / "radar.tif", backscatter.astype("float32"))
    training = write_features(tmp_path / "t.geojson", list_squares(lambda i: {"class": i + 1}))
    model = rsclass.fit([optical, radar], stack=True, train=training)
    assert (rsclass.predict([optical, radar], model, stack=True) == TRUTH + 1).mean() > 0.95


def test_batch_trains_one_model_and_detects_edited_labels(tmp_path):
    tiles = [write_scene(tmp_path / f"t{x}.tif", slice(x, x + 20)) for x in (0, 20, 40)]
    features = list_squares(lambda i: {"class": i + 1})
    features = [feature for index, feature in enumerate(features) if index % 6 < 4]
    training, output = write_features(tmp_path / "t.geojson", features), tmp_path / "out"
    arguments = "batch", *tiles, "--train", training, "-o", output, "--no-figure", "--json"
    result = run_command(*arguments)

    assert "outside" not in result.stderr
    assert (read_band(output / "mosaic.vrt") == TRUTH + 1).mean() > 0.97
    assert rsclass.assess(output / "t20.tif", training).training_samples == 192
    assert rsclass.assess(output / "mosaic.vrt", training).training_samples == 384
    assert len(rsclass.Model.load(output / "t20.model.json").fit_metadata["training"]) == 1
    assert json.loads(run_command(*arguments).stdout)["skipped"] == 3
    write_features(training, features[1:])
    assert "--train was t.geojson" in get_error_line(*arguments)


def test_model_is_independent_of_row_order_and_threads(scene, tmp_path):
    rows = [
        "{},{},{}".format(*UTM["transform"] @ (col + 0.5, row + 0.5), NAMES[TRUTH[row, col]][1:])
        for row in range(5, 60, 10)
        for col in range(5, 60, 10)
    ]
    texts = []
    for ordered_rows, jobs in (rows, 1), (rows[::-1], 2):
        (training := tmp_path / "t.csv").write_text("\n".join(["x,y,class", *ordered_rows]))
        texts.append(serialise_model(rsclass.fit(scene, train=training, jobs=jobs)))
    assert texts[0] == texts[1]


@pytest.mark.parametrize(
    ("features", "options", "expected"),
    [
        ([make_square(-50, 0, cover="a")], {}, "none of it falls on valid imagery"),
        ([make_square(3, 3, cover="a")], {}, "only the class 'a' has samples"),
        (list_squares(), {"k": 5}, "defines the classes"),
        (list_squares(), {"field": "habitat"}, "habitat"),
    ],
)
def test_unusable_training_is_rejected(scene, tmp_path, features, options, expected):
    training, output = write_features(tmp_path / "t.geojson", features), tmp_path / "map.tif"
    with pytest.raises(rsclass.RsclassError, match=expected):
        rsclass.classify(scene, output, train=training, **options)
    assert not output.exists()


def test_output_cannot_replace_training_raster(scene, tmp_path):
    training = write_raster(tmp_path / "labels.tif", (TRUTH + 1).astype("uint8"))
    get_error_line("classify", scene, "--train", training, "-o", training, "--overwrite")
    assert (read_band(training) == TRUTH + 1).all()


def test_feature_limit(scene, tmp_path, monkeypatch):
    monkeypatch.setattr("rsclass.training.selection.MAX_TRAINING_FEATURES", 35)
    training = write_features(tmp_path / "t.geojson", list_squares())
    with pytest.raises(rsclass.RsclassError, match="36 points and polygons"):
        rsclass.fit(scene, train=training)
