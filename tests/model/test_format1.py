"""Every later release must read the files in format1/, so they never change."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import rasterio

from tests.commands import OLINDA, read_legend_rows, run_command
from tests.rasters import read_band

FIXTURE_DIRECTORY = Path(__file__).parent / "format1"
MODEL, LEGEND = FIXTURE_DIRECTORY / "olinda.model.json", FIXTURE_DIRECTORY / "olinda.legend.csv"


def test_format_1_model_reproduces_its_map(tmp_path):
    run_command("classify", OLINDA, "-o", tmp_path / "map.tif", "--model", MODEL, "--no-figure")
    stored = json.loads(MODEL.read_text())
    with rasterio.open(OLINDA) as scene:
        pixels = scene.read().transpose(1, 2, 0)
    features = (pixels - stored["normaliser"]["centre"]) * stored["normaliser"]["weight"]
    nearest = np.square(features[:, :, None] - stored["centres"]).sum(-1).argmin(-1) + 1
    assert np.count_nonzero(read_band(tmp_path / "map.tif") != nearest) <= 2  # near ties
    expected_rows = list(csv.DictReader(LEGEND.read_text("utf-8-sig").splitlines()))
    for column in ("value", "name", "cover", "confidence", "color"):
        assert [row[column] for row in read_legend_rows(tmp_path / "map.tif")] == [
            r[column] for r in expected_rows
        ]


def test_stored_legend_relabels_its_map(tmp_path):
    run_command("classify", OLINDA, "-o", tmp_path / "map.tif", "--model", MODEL, "--no-figure")
    edited = Path(shutil.copy(LEGEND, tmp_path))
    edited.write_bytes(edited.read_bytes().replace(b"Trees", b"Mangrove"))
    run_command("relabel", tmp_path / "map.tif", "--legend", edited, "-o", tmp_path / "new.tif")
    assert [row["name"] for row in read_legend_rows(tmp_path / "new.tif")][:2] == [
        "Water",
        "Mangrove",
    ]
