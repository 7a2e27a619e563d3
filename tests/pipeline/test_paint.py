"""`relabel --paint`, and `relabel` on a mosaic."""

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

import rsclass
from tests.class_maps import create_three_class_map, edit_legend, read_legend_column
from tests.commands import get_error_line, run_command
from tests.rasters import UTM, read_band, write_raster


def make_box(left, top, right, bottom):
    """Return the polygon of a range of pixels."""
    return shapely.box(*UTM["transform"] @ (left, bottom), *UTM["transform"] @ (right, top))


def make_frame(*labels_and_geometries):
    labels, geometries = zip(*labels_and_geometries)
    return geopandas.GeoDataFrame({"class": labels}, geometry=list(geometries), crs=UTM["crs"])


@pytest.fixture(scope="module")
def source_map(tmp_path_factory):
    return create_three_class_map(tmp_path_factory.mktemp("map"))


def test_painted_map_and_sidecars_agree(source_map, tmp_path):
    frame = make_frame(("class 1", make_box(0, 3, 4, 6)), ("=Quarry", make_box(3, 5, 99, 6)))
    frame.to_crs(4326).to_file(tmp_path / "fixes.gpkg")
    output = tmp_path / "new.tif"

    run_command("relabel", source_map, "--paint", tmp_path / "fixes.gpkg", "-o", output, "--report")

    expected = read_band(source_map)
    expected[3:, :4], expected[5, 3:] = 1, 4
    assert np.array_equal(read_band(output), expected)
    assert read_legend_column(output, "pixels") == ["21", "20", "12", "7"]
    with rasterio.open(output) as dataset:
        assert dataset.tags()["CLASS_4"] == "=Quarry"
        assert dataset.tags()["RSCLASS_HISTORY"] == "Painted from fixes.gpkg"
    legend = edit_legend(output, name={4: "Mine"})
    renamed = rsclass.relabel(output, tmp_path / "renamed.tif", legend=legend, figure=False)
    assert (renamed.rows[3].entry.name, renamed.rows[3].pixels) == ("Mine", 7)
    with pytest.raises(rsclass.RsclassError, match="Quarry has no cluster"):
        rsclass.relabel(output, tmp_path / "named.tif", reference=frame)


def test_labels_may_be_values_and_geometries_may_be_points(source_map, tmp_path):
    paint = {3: make_box(0, 0, 1, 1).centroid, 40: make_box(0, 1, 2, 2)}

    summary = rsclass.relabel(source_map, tmp_path / "new.tif", paint=paint, figure=False)

    assert {row.entry.value: row.pixels for row in summary.rows} == {1: 9, 2: 18, 3: 31, 40: 2}


def test_new_cover_takes_its_reserved_value(source_map, tmp_path):
    legend = edit_legend(source_map, tmp_path / "a.csv", name={1: "Water", 2: "Trees", 3: "Trees"})
    paint = {"Bare": make_box(0, 0, 1, 1), "Quarry": make_box(1, 0, 2, 1)}

    summary = rsclass.relabel(
        source_map, tmp_path / "new.tif", legend=legend, merge=True, paint=paint, figure=False
    )

    names = {row.entry.value: row.entry.name for row in summary.rows}
    assert names == {1: "Water", 2: "Trees", 5: "Bare", 10: "Quarry"}


def test_masked_pixels_are_not_painted(source_map, tmp_path, caplog):
    scene, masked_map = source_map.with_name("scene.tif"), tmp_path / "masked.tif"
    rsclass.classify(scene, masked_map, k=3, mask=make_box(0, 0, 2, 6), figure=False)

    paint = {1: make_box(0, 0, 10, 6)}
    summary = rsclass.relabel(masked_map, tmp_path / "new.tif", paint=paint, figure=False)

    assert [row.pixels for row in summary.rows] == [48, 0, 0]
    assert summary.ground["masked"].pixels == 12 and "12 unmapped pixels" in caplog.text


@pytest.mark.parametrize(
    ("label", "box", "message"),
    [("Class 1", (50, 0, 60, 5), "no labelled feature"), (300, (0, 0, 2, 2), "expected 1 to 255")],
)
def test_invalid_paint_writes_nothing(source_map, tmp_path, label, box, message):
    make_frame((label, make_box(*box))).to_file(path := tmp_path / "fixes.gpkg")

    error = get_error_line("relabel", source_map, "--paint", path, "-o", tmp_path / "new.tif")

    assert message in error and list(tmp_path.iterdir()) == [path]


def test_mosaic_is_relabelled_with_the_batch_legend(source_map, tmp_path):
    pixels = read_band(source_map.with_name("scene.tif"))
    shifted = UTM["transform"] @ Affine.translation(8, 0)
    scenes = [
        write_raster(tmp_path / "a.tif", pixels),
        write_raster(tmp_path / "b.tif", pixels, transform=shifted),
    ]
    batch = rsclass.batch(scenes, tmp_path / "out", k=3, figure=False, jobs=1)
    legend = tmp_path / "edited.csv"
    legend.write_bytes(batch.files["legend"].read_bytes().replace(b"Class 2", b"Class 1"))

    summary = rsclass.relabel(
        batch.files["mosaic"], tmp_path / "new.tif", legend=legend, figure=False
    )

    assert [row.pixels for row in summary.rows] == [54, 54]
    assert summary.rows[1].means == (90,)
