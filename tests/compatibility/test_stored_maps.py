"""Maps, models and samples written by 0.1.0 remain readable."""

import csv
from pathlib import Path

import pytest
import rasterio
from numpy.testing import assert_array_equal

import rsclass

parametrize_maps = pytest.mark.parametrize("map_name", ["default", "merged"])


def read_legend(map_path):
    with Path(map_path).with_suffix(".legend.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_maps_equal(actual_path, expected_path):
    """Compare the pixels, grid, class tags, colour table and released legend columns."""
    expected_rows = read_legend(expected_path)
    with rasterio.open(actual_path) as actual, rasterio.open(expected_path) as expected:
        assert_array_equal(actual.read(), expected.read())
        assert (actual.crs, actual.transform) == (expected.crs, expected.transform)
        assert actual.colormap(1) == expected.colormap(1)
        assert get_class_tags(actual) == get_class_tags(expected)
        assert len(get_class_tags(expected)) == len(expected_rows)
    for actual_row, expected_row in zip(read_legend(actual_path), expected_rows, strict=True):
        assert {column: actual_row[column] for column in expected_row} == expected_row


def get_class_tags(raster):
    tags = raster.tags() | raster.tags(1)
    return {key: value for key, value in tags.items() if key.startswith("CLASS_")}


@parametrize_maps
def test_relabel_with_the_stored_legend_preserves_the_map(run_command, map_name):
    Path("inputs/scene.tif").unlink()  # Band means must come from the .aux.xml sidecar.
    run_command(
        f"relabel maps/{map_name}.tif --legend maps/{map_name}.legend.csv -o new.tif --no-figure"
    )
    assert_maps_equal("new.tif", f"maps/{map_name}.tif")


@parametrize_maps
def test_classify_with_the_stored_model_reproduces_the_map(run_command, map_name):
    run_command(
        f"classify inputs/scene.tif --model maps/{map_name}.model.json -o new.tif --no-figure"
    )
    assert_maps_equal("new.tif", f"maps/{map_name}.tif")


@parametrize_maps
def test_predict_with_the_stored_model_reproduces_the_labels(map_name):
    model = rsclass.Model.load(f"maps/{map_name}.model.json")
    with rasterio.open(f"maps/{map_name}.tif") as expected:
        assert_array_equal(rsclass.predict("inputs/scene.tif", model).values, expected.read(1))


@parametrize_maps
def test_assess_reads_the_stored_labels_and_class_names(run_command, map_name):
    map_path = f"maps/{map_name}.tif"
    names = {int(row["value"]): row["name"] for row in read_legend(map_path)}
    with rasterio.open(map_path) as raster, open("reference.csv", "w") as file:
        labels = raster.read(1)
        print("x,y,class", file=file)
        for row in range(raster.height):
            for column in range(raster.width):
                print(*raster.xy(row, column), names[labels[row, column]], sep=",", file=file)

    result = run_command(f"assess {map_path} --reference reference.csv")

    assert result["samples"] == labels.size
    assert result["matched_by"] == "name"
    assert result["overall_accuracy"] == 1


def test_assess_reads_the_design_of_the_stored_sample(run_command):
    result = run_command("assess maps/merged.tif --reference samples/sample.gpkg --field stratum")

    assert result["samples"] == 40
    assert result["overall_accuracy"] == 1
    assert result["estimates"]["design"] == "stratified"
