"""`assess` scores the map as it is: matching, training samples, drawn samples and reports."""

import errno
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely

import rsclass
from rsclass.accuracy.design import draw_points
from rsclass.options import Options
from tests.commands import get_error_line, run_command
from tests.rasters import UTM, write_raster

QUARTERS = np.repeat([[1, 2, 3, 4]], 10, 1).repeat(40, 0).astype("u1")
COVERS = ["Water", "Trees", "Built-up", "Low vegetation"]
SYNONYMS = ["lake", "forest", "urban", "grass"]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_map(name, class_names, values=QUARTERS):
    with rasterio.open(write_raster(Path(name), values, nodata=0), "r+") as dataset:
        dataset.update_tags(**{f"CLASS_{v}": text for v, text in enumerate(class_names, 1)})
    return name


def assess_names(map_names, reference_names, **options):
    paths = write_map("map.tif", map_names), write_map("truth.tif", reference_names)
    return rsclass.assess(*paths, **options)


@pytest.mark.parametrize(
    ("map_names", "reference_names", "accuracy", "matched_by"),
    [
        (COVERS, SYNONYMS, 1, "cover"),
        (["Water", "Built-up", "Trees", "Low vegetation"], SYNONYMS, 0.5, "cover"),
        (["Low vegetation 1", *COVERS[1:]], ["water", *SYNONYMS[1:]], 0.75, "cover"),
        (["Bare", *COVERS[1:]], SYNONYMS, 0.75, "cover"),
        (["Class 1", *COVERS[1:]], ["forest", *SYNONYMS[1:]], 0.75, "cover"),
        (
            ["Trees", "Trees 2", "Grass", "Grass 2"],
            ["trees", "mangrove", "grass", "crops"],
            0.75,
            "name",
        ),
        (["Class 1", "Class 2", "Class 3", "Class 4"], SYNONYMS, 1, "majority"),
        (COVERS, ["40", "30", "20", "10"], 1, "majority"),
        (["1-11", "11-1", "a", "b"], ["11-1", "1-11", "a", "b"], 0.5, "name"),
        (
            ["Trees to Bare", "Bare to Trees", "a", "b"],
            ["forest → soil"] * 2 + ["a", "b"],
            0.75,
            "name and cover",
        ),
    ],
)
def test_matching_ignores_samples_unless_both_classes_are_unmatched(
    map_names, reference_names, accuracy, matched_by
):
    result = assess_names(map_names, reference_names)
    assert (result.overall_accuracy, result.matched_by) == (accuracy, matched_by)
    assert result.cross_validated == (matched_by == "majority")


def test_cloud_is_unobserved_unless_the_reference_has_it():
    result = assess_names(["Cloud", "Shadow", *COVERS[2:]], ["cloud", *SYNONYMS[1:]])
    assert (result.samples, result.skipped["unobserved"], result.overall_accuracy) == (1200, 400, 1)
    with pytest.raises(rsclass.RsclassError, match="no sample is on observed ground"):
        assess_names(["Cloud 1", "Cloud 2", "Cloud 3", "Shadow"], SYNONYMS)


def test_crosswalk_overrides_names_and_merges_classes():
    Path("match.csv").write_text("Map;Reference\nwater;a\nWater;b\n3;Trees\nLow vegetation;\n")
    result = assess_names(COVERS, ["a", "b", "trees", "c"], match="match.csv")
    assert result.classes == ["a + b", "c", "trees", "Low vegetation"]
    assert [match["by"] for match in result.matches] == ["crosswalk", "name", "crosswalk", "none"]
    assert result.overall_accuracy == 0.5
    Path("match.csv").write_text("map,reference\nOak,a\n")
    with pytest.raises(rsclass.RsclassError, match="line 2: 'Oak' is not a class of the map"):
        assess_names(COVERS, SYNONYMS, match="match.csv")


def test_reports_keep_class_names_as_text():
    names = ["=1+1", "<b>x</b>", "a", "b"]
    assess_names(names, names, output="accuracy.html")
    assess_names(names, names, output="accuracy.csv")
    assert "<td>&lt;b&gt;x&lt;/b&gt;</td>" in Path("accuracy.html").read_text("utf-8")
    assert "'=1+1,1,'=1+1,name,400" in Path("accuracy.csv").read_text("utf-8")


def classify_quarters():
    noise = np.random.default_rng(0).normal(0, 5, (3, *QUARTERS.shape))
    write_raster(Path("scene.tif"), (QUARTERS * 200.0 + noise).astype("u2"))
    rsclass.classify("scene.tif", "map.tif", k=4, figure=False)


def write_polygons(name, boxes, labels):
    polygons = shapely.transform(
        shapely.box(*np.transpose(boxes)), lambda xy: xy * (30, -30) + (500_000, 5_000_000)
    )
    fields = [np.array(labels, object)]
    pyogrio.raw.write(
        name, shapely.to_wkb(polygons), fields, ["class"], geometry_type="Polygon", crs=UTM["crs"]
    )


def test_training_polygons_are_cross_validated_after_further_relabelling():
    classify_quarters()
    # Classes b and c have one polygon each, which no other fold can predict.
    boxes = [(0, 0, 5, 2), (0, 5, 5, 7), (10, 0, 15, 2), (30, 0, 35, 2)]
    write_polygons("train.gpkg", boxes, ["a", "a", "b", "c"])
    write_polygons("test.gpkg", [(10, 20, 15, 22)], ["b"])
    rsclass.relabel("map.tif", "named.tif", reference="train.gpkg", figure=False)
    rsclass.relabel("named.tif", "clean.tif", majority=3, figure=False)
    result = rsclass.assess("clean.tif", "train.gpkg")
    assert (result.overall_accuracy, result.training_samples) == (0.5, 40)
    output = run_command("assess", "clean.tif", "--reference", "train.gpkg").stdout
    assert "50.0% (cross-validated)" in output
    result = rsclass.assess("clean.tif", "test.gpkg")
    assert (result.overall_accuracy, result.cross_validated) == (1, False)


def write_labelled_sample(truth, seed=0, blank_label=None, delete_blanks=False):
    draw_points(
        "map.tif", "s.gpkg", 200, "stratified", Options.from_keywords(seed=seed, overwrite=True)
    )
    meta, _, points, fields = pyogrio.raw.read("s.gpkg")
    xy = shapely.get_coordinates(shapely.from_wkb(points))
    columns, rows = ((xy - (500_000, 5_000_000)) / (30, -30)).astype(int).T
    labels = np.array(SYNONYMS, object)[truth[rows, columns] - 1]
    fields[0] = np.where((labels == blank_label) & (rows < 20), "", labels)
    is_kept = (fields[0] != "") | (not delete_blanks)
    pyogrio.raw.write(
        "s.gpkg",
        points[is_kept],
        [field[is_kept] for field in fields],
        meta["fields"],
        layer="sample",
        geometry_type="Point",
        crs=meta["crs"],
    )
    return "s.gpkg"


def test_drawn_sample_is_valid_after_classes_merge():
    write_map("map.tif", COVERS)
    sample = write_labelled_sample(QUARTERS)
    merged = write_map("merged.tif", COVERS[:3], np.minimum(QUARTERS, 3))
    estimates = rsclass.assess(merged, sample).estimates
    assert estimates["overall_accuracy"]["estimate"] == pytest.approx(0.75)
    assert [entry["area"]["estimate"] for entry in estimates["classes"]] == pytest.approx([36] * 4)


@pytest.mark.parametrize("delete_blanks", [False, True])
def test_blank_points_give_bounds_instead_of_estimates(delete_blanks):
    write_map("map.tif", COVERS)
    sample = write_labelled_sample(np.roll(QUARTERS, 5, 1), 0, "forest", delete_blanks)
    result = rsclass.assess("map.tif", sample, output="accuracy.html")
    assert result.estimates is None
    for entry in result.bounds["classes"]:
        assert entry["area"]["low"] < 36 < entry["area"]["high"]


def test_intervals_cover_the_accuracy_of_a_map_with_wrong_names():
    write_map("map.tif", ["Water", "Built-up", "Trees", "Low vegetation"])
    truth = np.roll(QUARTERS, 3, 1)
    true_accuracy = (np.array([0, 1, 3, 2, 4])[QUARTERS] == truth).mean()
    intervals = [
        rsclass.assess("map.tif", write_labelled_sample(truth, seed)).estimates["overall_accuracy"]
        for seed in range(30)
    ]
    assert sum(abs(i["estimate"] - true_accuracy) <= i["ci95"] for i in intervals) >= 26


def test_draw_reports_a_full_disk(monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_map("map.tif", COVERS)
    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    assert "No space left" in get_error_line("assess", "map.tif", "--draw", 20, "-o", "s.gpkg")
    assert not Path("s.gpkg").exists()
