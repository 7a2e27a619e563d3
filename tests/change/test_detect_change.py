import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.warp import Resampling, reproject, transform_bounds
from scipy import ndimage

import rsclass
from rsclass.errors import ModelError, OptionError, OutputError, SceneError
from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend, MapClass
from rsclass.maps.transitions import Transitions
from tests.commands import OLINDA, get_error_line, read_legend_rows, run_command, snapshot_directory
from tests.rasters import SIX_ROLES, UTM, read_band, write_raster

FLOOD, POND = np.s_[30:70, 30:70], np.s_[110:114, 40:44]
SEA = np.s_[290:330, 305:345]
MAP_ONLY = {"figure": False, "report": False}


def write_scene(path, pixels, **profile):
    return write_raster(path, pixels, SIX_ROLES, nodata=0, **profile)


def mask_changes(codes):
    return codes // 10 != codes % 10


def assert_only_flood_changed(codes):
    assert mask_changes(codes)[FLOOD].mean() > 0.95
    assert mask_changes(codes)[125:].mean() < 0.005


@pytest.fixture(scope="module")
def dates():
    """Olinda, and a second date with another gain, noise, a flood, a pond and a gap."""
    with rasterio.open(OLINDA) as scene:
        before = scene.read()
    after = before.copy()
    after[:, *FLOOD], after[:, *POND] = before[:, *SEA], before[:, *SEA][:, :4, :4]
    noise = np.random.default_rng(0).normal(0, 1.5, after.shape)
    after = (0.9 * after + 5 + noise).round().clip(1, 255).astype(np.uint8)
    after[:, 200:210, 50:100] = 0
    return before, after


@pytest.fixture(scope="module")
def paths(tmp_path_factory, dates):
    directory = tmp_path_factory.mktemp("dates")
    names = "a_2020-07-01.tif", "b_2023-07-20.tif"
    return [write_scene(directory / name, pixels) for name, pixels in zip(names, dates)]


@pytest.fixture(scope="module")
def summary(paths, tmp_path_factory):
    return rsclass.detect_change(*paths, tmp_path_factory.mktemp("output") / "change.tif")


@pytest.fixture(scope="module")
def codes(summary):
    return read_band(summary.files["map"])


def test_flood_is_named_and_gain_is_ignored(summary, codes):
    assert_only_flood_changed(codes)
    assert (codes[FLOOD] % 10 == Cover.WATER).mean() > 0.9
    assert (codes[SEA] == 11).all()
    assert {row.entry.value: row.entry.name for row in summary.rows}[21] == "Trees to water"
    assert summary.notes == ()


def test_gap_in_one_date_is_unobserved(summary, codes):
    magnitudes = read_band(summary.files["magnitude"])

    assert not codes[200:210, 50:100].any()
    assert summary.ground["nodata"].pixels == 500
    assert np.array_equal(np.isnan(magnitudes), codes == 0)
    assert magnitudes[mask_changes(codes)].min() > summary.threshold


def test_matrix_and_legend_agree_with_the_raster(summary, codes):
    with summary.files["matrix"].open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    trees_row = next(row for row in rows if row[0] == "Trees")
    legend = {row["value"]: row for row in read_legend_rows(summary.files["map"])}

    assert float(trees_row[header.index("Water")]) == pytest.approx(
        0.09 * (codes == 21).sum(), 0.01
    )
    assert (legend["21"]["before"], legend["21"]["after"]) == ("Trees", "Water")
    assert summary.changed.pixels == mask_changes(codes).sum()
    assert all(path.stat().st_size for path in summary.files.values())
    assert {"figure", "report", "style", "model"} <= set(summary.files)


def test_scene_against_itself_has_no_change(paths, tmp_path):
    result = run_command("change", paths[0], paths[0], "-o", tmp_path / "c.tif", "--json")

    assert json.loads(result.stdout)["changed"]["pixels"] == 0
    assert np.nanmax(read_band(tmp_path / "c.magnitude.tif")) < 0.01


def test_result_is_independent_of_layout_and_threads(dates, summary, codes, tmp_path):
    tiles = {"tiled": True, "blockxsize": 48, "blockysize": 80}
    before = write_scene(tmp_path / "a.tif", dates[0], compress="lzw", **tiles)
    after = write_scene(tmp_path / "b.tif", dates[1], compress="deflate", blockysize=5)

    result = rsclass.detect_change(
        before, after, tmp_path / "c.tif", jobs=3, tile_size=16, **MAP_ONLY
    )

    assert np.array_equal(read_band(result.files["map"]), codes)
    magnitudes = (read_band(item.files["magnitude"]) for item in (result, summary))
    assert np.array_equal(*magnitudes, equal_nan=True)


def test_min_area_reverts_only_small_changes(paths, codes, tmp_path):
    rsclass.detect_change(*paths, tmp_path / "c.tif", min_area=10, **MAP_ONLY)

    patches = ndimage.label(mask_changes(codes), np.ones((3, 3)))[0]
    is_small = (np.bincount(patches.ravel()) * 0.09 < 10)[patches]
    assert is_small[POND].any()
    assert np.array_equal(read_band(tmp_path / "c.tif"), np.where(is_small, codes % 10 * 11, codes))


def test_threshold_replaces_the_automatic_one(paths, tmp_path):
    result = rsclass.detect_change(*paths, tmp_path / "c.tif", threshold=1e6, **MAP_ONLY)

    assert (result.threshold, result.changed.pixels) == (1e6, 0)


def test_change_of_most_of_the_scene_is_found(dates, paths, tmp_path):
    flooded = dates[1].copy()
    flooded[:, :240, :320] = np.tile(dates[1][:, *SEA], (1, 6, 8))

    rsclass.detect_change(
        paths[0], write_scene(tmp_path / "b.tif", flooded), tmp_path / "c.tif", **MAP_ONLY
    )

    is_changed = mask_changes(read_band(tmp_path / "c.tif"))
    assert is_changed[:240, :240].mean() > 0.9
    assert is_changed[250:].mean() < 0.01


def test_shifted_grid_with_fewer_bands_and_another_season(dates, paths, tmp_path):
    transform = UTM["transform"] @ Affine.translation(20, 10)
    pixels = dates[1][:4, 10:, 20:].astype(np.uint16) * 40
    after = write_raster(
        tmp_path / "b_2023-12-01.tif", pixels, SIX_ROLES[:4], nodata=0, transform=transform
    )

    result = rsclass.detect_change(paths[0], after, tmp_path / "c.tif", **MAP_ONLY)

    assert result.origin.grid.transform == transform
    assert_only_flood_changed(np.pad(read_band(tmp_path / "c.tif"), ((10, 0), (20, 0))))
    assert ["grids differ" in result.notes[0], "seasons differ" in result.notes[1]] == [True] * 2


def test_finer_date_in_another_crs_takes_the_coarser_grid(dates, paths, tmp_path):
    with rasterio.open(paths[1]) as scene:
        left, _, _, top = transform_bounds(scene.crs, "EPSG:32634", *scene.bounds)
        profile = {"crs": "EPSG:32634", "transform": Affine(15, 0, left, 0, -15, top)}
        pixels = np.zeros((6, 770, 770), np.uint8)
        reproject(
            rasterio.band(scene, scene.indexes),
            pixels,
            dst_crs=profile["crs"],
            dst_transform=profile["transform"],
            resampling=Resampling.nearest,
        )

    result = rsclass.detect_change(
        paths[0], write_scene(tmp_path / "b.tif", pixels, **profile), tmp_path / "c.tif", **MAP_ONLY
    )

    assert result.origin.grid.transform == UTM["transform"]
    assert_only_flood_changed(read_band(tmp_path / "c.tif"))


def test_directory_is_composited(dates, paths, tmp_path):
    (tmp_path / "after").mkdir()
    for day, columns in (("01", np.s_[:150]), ("11", np.s_[200:])):
        pixels = dates[1].copy()
        pixels[:, :, columns] = 0
        write_scene(tmp_path / "after" / f"s_2023-07-{day}.tif", pixels)

    result = rsclass.detect_change(paths[0], tmp_path / "after", tmp_path / "c.tif", **MAP_ONLY)

    assert result.ground["nodata"].pixels == 500
    assert_only_flood_changed(read_band(tmp_path / "c.tif"))


def test_model_names_the_changes_and_its_cloud_is_unobserved(paths, summary, tmp_path):
    renamed = {Cover.WATER: {"name": "Lake"}, Cover.BUILT_UP: {"cover": Cover.CLOUD}}
    classes = (replace(c, **renamed.get(c.cover, {})) for c in summary.model.legend)
    model = replace(summary.model, legend=Legend(tuple(classes)))

    result = rsclass.detect_change(*paths, tmp_path / "c.tif", model=model, **MAP_ONLY)

    codes = read_band(tmp_path / "c.tif")
    assert result.changed_rows[0].entry.name.endswith(" to Lake")
    assert not (codes % 10 == Cover.BUILT_UP).any()
    assert result.ground["cloud"].pixels == (codes == 0).sum() - 500 > 1000


def test_codes_count_from_one_up_to_the_class_limit():
    def create_legend(count):
        values = range(1, count + 1)
        return Legend(tuple(MapClass(v, f"C{v}", Cover.UNKNOWN, 1, "#336699") for v in values))

    transitions = Transitions.from_legends([create_legend(15)])

    assert [entry.value for entry in transitions.legend] == list(range(1, 226))
    assert transitions.legend.classes[transitions.codes[12, 3] - 1].name == "C12 to C3"
    with pytest.raises(ModelError, match="16 classes"):
        Transitions.from_legends([create_legend(16)])


def test_other_commands_take_or_reject_a_change_map(summary, tmp_path):
    map_path, points = summary.files["map"], tmp_path / "points.csv"
    row, col = np.argwhere(read_band(map_path) == 21)[0]
    samples = {(col, row): "forest to water", (320, 300): "water"}
    lines = (
        "{},{},".format(*UTM["transform"] @ (x + 0.5, y + 0.5)) + name
        for (x, y), name in samples.items()
    )
    points.write_text("\n".join(["x,y,class", *lines]))

    assessment = run_command("assess", map_path, "--reference", points, "--json").stdout
    run_command("polygons", map_path, "-o", tmp_path / "change.gpkg")

    assert json.loads(assessment)["overall_accuracy"] == 1
    assert "Trees to water" in run_command("areas", map_path).stdout
    error = get_error_line("relabel", map_path, "--merge", "-o", tmp_path / "new.tif")
    assert "is a change map" in error


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"transform": UTM["transform"] @ Affine.translation(1000, 0)}, "do not overlap"),
        ({"crs": None}, "has no CRS"),
    ],
)
def test_unalignable_dates_are_rejected(dates, paths, tmp_path, profile, message):
    after = write_scene(tmp_path / "b.tif", dates[1], **profile)

    with pytest.raises(SceneError, match=message):
        rsclass.detect_change(paths[0], after, tmp_path / "c.tif")


def test_dates_without_common_pixels_leave_no_output(dates, tmp_path):
    before, after = (pixels.copy() for pixels in dates)
    before[:, :170] = after[:, 170:] = 0
    inputs = write_scene(tmp_path / "a.tif", before), write_scene(tmp_path / "b.tif", after)
    snapshot = snapshot_directory(tmp_path)

    with pytest.raises(SceneError, match="no pixel that is clear on both dates"):
        rsclass.detect_change(*inputs, tmp_path / "c.tif")

    assert snapshot_directory(tmp_path) == snapshot


def test_invalid_arguments_are_rejected(paths, tmp_path):
    with pytest.raises(OptionError, match="threshold"):
        rsclass.detect_change(*paths, tmp_path / "c.tif", threshold=0)
    with pytest.raises(OutputError):
        rsclass.detect_change(*paths, paths[0], overwrite=True)
    with pytest.raises(SceneError, match="needs band roles"):
        rsclass.detect_change(*paths, tmp_path / "c.tif", bands=[1])
