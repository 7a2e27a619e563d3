"""A batch output directory written by 0.1.0 remains resumable."""

import csv
import json
import os
import shutil
from pathlib import Path

import rasterio
from numpy.testing import assert_array_equal

import rsclass

BATCH_COMMAND = "batch tiles -o batch -k 5 --no-figure"


def snapshot_files(*patterns):
    """Return the mtime and content of each file in batch/ that matches one of `patterns`."""
    paths = [path for pattern in patterns for path in Path("batch").glob(pattern)]
    assert paths
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}


def read_labels(path):
    with rasterio.open(path) as raster:
        return raster.read(1)


def test_resume_skips_finished_scenes(run_command):
    expected_files = snapshot_files("west.*", "east.*")
    expected_legend = Path("batch/legend.csv").read_bytes()
    expected_summary = Path("batch/summary.csv").read_bytes()

    result = run_command(BATCH_COMMAND)

    assert (result["scenes"], result["skipped"], result["failed"]) == (2, 2, [])
    assert snapshot_files("west.*", "east.*") == expected_files
    assert Path("batch/legend.csv").read_bytes() == expected_legend
    assert Path("batch/summary.csv").read_bytes() == expected_summary


def test_resume_classifies_a_new_scene_with_the_stored_model(run_command):
    expected_files = snapshot_files("west.*", "east.*")
    expected_labels = rsclass.predict("inputs/south.tif", "batch/model.json").values
    shutil.copy("inputs/south.tif", "tiles")

    result = run_command(BATCH_COMMAND)

    assert (result["scenes"], result["skipped"], result["failed"]) == (3, 2, [])
    assert snapshot_files("west.*", "east.*") == expected_files
    assert_array_equal(read_labels("batch/south.tif"), expected_labels)
    with open("batch/summary.csv", encoding="utf-8-sig", newline="") as file:
        assert {row["scene"] for row in csv.DictReader(file)} == {"west", "east", "south"}


def test_batch_without_k_keeps_its_model_for_a_scene_of_another_date(run_command):
    manifest_path = Path("batch/.rsclass/batch.json")
    manifest = json.loads(manifest_path.read_text())
    del manifest["settings"]["k"]
    manifest_path.write_text(json.dumps(manifest))
    expected_models = snapshot_files("model*.json")
    expected_labels = rsclass.predict("inputs/south.tif", "batch/model.json").values
    shutil.copy("inputs/south.tif", "tiles/south_2020-11-01.tif")

    run_command("batch tiles -o batch --no-figure")

    assert snapshot_files("model*.json") == expected_models
    assert_array_equal(read_labels("batch/south_2020-11-01.tif"), expected_labels)
    assert json.loads(manifest_path.read_text())["format"] == 1


def test_resume_reprocesses_only_the_scene_with_a_new_mtime(run_command):
    expected_files = snapshot_files("west.*")
    expected_labels = read_labels("batch/east.tif")
    os.utime("tiles/east.tif")

    result = run_command(BATCH_COMMAND)

    assert (result["scenes"], result["skipped"], result["failed"]) == (2, 1, [])
    assert snapshot_files("west.*") == expected_files
    assert_array_equal(read_labels("batch/east.tif"), expected_labels)
