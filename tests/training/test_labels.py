"""The selection of labelled pixels, and the styles of their classes."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.options import RunOptions
from rsclass.reference import open_reference
from rsclass.reference.styles import ClassStyle
from rsclass.training.classifier import detect_contradicted_labels
from rsclass.training.grids import group_aligned_grids
from rsclass.training.legend import build_legend
from rsclass.training.selection import select_labelled_pixels
from tests.rasters import UTM, write_raster
from tests.training.scenes import NAMES, SIZE, TRUTH, list_squares, write_features

GRID = Grid(SIZE, SIZE, CRS.from_string(UTM["crs"]), UTM["transform"])


def select_pixels(reference, size=10_000):
    return select_labelled_pixels(reference, {0: Window(0, 0, SIZE, SIZE)}, size, 0, RunOptions(1))


def list_styles(path, field=None):
    reference = open_reference(path, GRID, field)
    codes = select_pixels(reference).codes
    names, labels = reference.resolve_classes(codes)
    numberings = reference.list_styles(names, {names[i]: code for i, code in zip(labels, codes)})
    return [{style.code: style for style in styles} for styles in numberings]


@pytest.mark.parametrize(
    ("name", "codes", "expected"),
    [
        ("Annual_NLCD_LndCov_2023", (11, 41, 250), [{11: "Open water", 41: "Deciduous forest"}]),
        ("U2018_CLC2018_V2020_20u1", (18, 44, -128), [{18: "Pastures", 44: "Sea and ocean"}]),
        ("corine", (231, 523, 999), [{18: "Pastures", 44: "Sea and ocean"}]),
        ("dynamic_world", (0, 1, 1), [{0: "Water", 1: "Trees"}]),
        ("dynamic_world", (1, 9, 9), [{1: "Water", 9: "Snow and ice"}]),
        ("dynamic_world", (1, 7, 7), [{1: "Trees", 7: "Bare"}, {1: "Water", 7: "Built"}]),
        ("worldcover_reclassified", (1, 10, 0), [{1: "1", 10: "10"}]),
        ("CLCplus_Backbone_2021", (1, 2, 0), [{1: "1", 2: "2"}]),
        ("labels", (10, 20, 0), [{10: "10", 20: "20"}]),
    ],
)
def test_product_codes(tmp_path, name, codes, expected):
    path = write_raster(tmp_path / f"{name}.tif", np.array(codes, "int16")[TRUTH])
    names = [{code: s.name for code, s in styles.items()} for styles in list_styles(path)]
    assert names == expected


def test_label_band_is_read_from_multiband_raster(tmp_path):
    bands = np.stack([np.full(TRUTH.shape, 99), TRUTH + 1]).astype("uint8")[:, ::2, ::2]
    transform = UTM["transform"] @ Affine.scale(2)
    path = write_raster(tmp_path / "a.tif", bands, ("percent", "label"), transform=transform)
    assert select_pixels(open_reference(path, GRID)).codes == [1, 2, 3]


def test_raster_colours_come_from_table_then_palette(tmp_path):
    path = write_raster(tmp_path / "a.tif", (TRUTH + 1).astype("uint8"))
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {1: (1, 2, 3), 2: (4, 5, 6), 3: (7, 8, 9)})
    path.with_suffix(".csv").write_text("value,name,colour\n1,a,red\n2,b,\n")
    assert list_styles(path) == [
        {1: ("a", 1, "#ff0000", None), 2: ("b", 2, "#040506", None), 3: ("3", 3, "#070809", None)}
    ]


@pytest.mark.parametrize("field", [None, "Classname", "Classvalue"])
def test_arcgis_training_fields(tmp_path, field):
    features = list_squares(
        lambda i: {"Classname": NAMES[i], "Classvalue": 10 + i, "RED": i, "GREEN": 0, "BLUE": 255}
    )
    (styles,) = list_styles(write_features(tmp_path / "a.geojson", features), field)
    assert styles[12] == ("forest", 12, "#0200ff", None)


def test_code_field_tolerates_blanks_and_reports_conflicts(tmp_path, caplog):
    features = list_squares(lambda i: {"class": NAMES[i], "code": f"{80 + i}.0"})
    features[0]["properties"]["code"] = ""
    (styles,) = list_styles(write_features(tmp_path / "a.geojson", features))
    assert [styles[code].name for code in (80, 81, 82)] == list(NAMES)
    features[0]["properties"]["code"] = "5"
    assert list(list_styles(write_features(tmp_path / "a.geojson", features))[0]) == [None]
    assert "'code' does not have one distinct code" in caplog.text


def test_codes_that_a_map_cannot_store_are_replaced(caplog):
    styles = [ClassStyle("a", 0), ClassStyle("b", 5), ClassStyle("c", 300)]
    assert [entry.value for entry in build_legend("t.tif", styles)] == [6, 5, 7]
    assert "0 becomes 6, 300 becomes 7" in caplog.text


def test_map_contributes_only_interiors_and_keeps_thin_classes(tmp_path):
    labels = np.ones((SIZE, SIZE), "uint8")
    labels[:, 30], labels[:, 31:] = 2, 3
    selection = select_pixels(open_reference(write_raster(tmp_path / "a.tif", labels), GRID))
    columns = [set(selection.pixels["col"][selection.pixels["label"] == i]) for i in range(3)]
    assert selection.is_map
    assert columns == [set(range(29)), {30}, set(range(32, SIZE))]


def test_large_classes_are_truncated_first(tmp_path):
    labels = np.zeros((SIZE, SIZE), "uint8")
    labels[2:40, 2:40], labels[50, 50:55] = 1, 2
    selection = select_pixels(open_reference(write_raster(tmp_path / "a.tif", labels), GRID), 100)
    assert not selection.is_map
    assert np.bincount(selection.pixels["label"]).tolist() == [95, 5]


def test_contradicted_labels_are_detected():
    random = np.random.default_rng(0)
    truth, folds = np.arange(600) % 2, np.arange(600) // 120
    features = (truth[:, None] + random.normal(0, 0.05, (600, 2))).astype("float32")
    labels = np.where(np.arange(600) < 40, 0, truth)
    is_contradicted = detect_contradicted_labels(features, labels, folds, 2, 0)
    assert (is_contradicted == (labels != truth)).all()


def test_grids_are_grouped_by_alignment():
    offsets = (0, 0), (-60, 120), (0.5, 0)
    grids = [Grid(9, 9, GRID.crs, GRID.transform @ Affine.translation(*xy)) for xy in offsets]
    aligned, shifted = group_aligned_grids(grids)
    assert aligned.windows == {0: Window(60, 0, 9, 9), 1: Window(0, 120, 9, 9)}
    assert aligned.grid.shape == (129, 69)
    assert shifted.grid == grids[2]
