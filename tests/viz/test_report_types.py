"""The reports of a batch and of a change map."""

import numpy as np
import pytest
from affine import Affine

from rsclass import Model
from tests.class_maps import read_legend_column
from tests.commands import run_command
from tests.rasters import UTM, make_noise, write_raster

SCENE_NAMES = ["a #1 & b", "east_20210504"]


def make_halves(split_column):
    """Return 40 x 40 pixels that are dark left of `split_column`, and bright from there."""
    return make_noise(3, 40, 40) // 20 + np.where(np.arange(40) < split_column, 100, 900).astype(
        "u2"
    )


@pytest.fixture(scope="module")
def batch_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("batch")
    for index, name in enumerate(SCENE_NAMES):
        transform = UTM["transform"] @ Affine.translation(40 * index, 0)
        write_raster(directory / f"{name}.tif", make_halves(20), transform=transform)
    (directory / "broken.tif").write_text("not a raster")
    options = "-k", 2, "--report", "--no-figure", "--jobs", 1
    run_command("batch", *directory.glob("*.tif"), "-o", directory / "maps", *options, status=1)
    return directory / "maps"


@pytest.fixture(scope="module")
def change_map(tmp_path_factory):
    """The 4 columns from 16 of the upper 20 rows turn from dark to bright."""
    directory = tmp_path_factory.mktemp("change")
    pixels = make_halves(20)
    before = write_raster(directory / "site_20200601.tif", pixels)
    pixels += make_noise(3, 40, 40, seed=1) // 20
    pixels[:, :20, 16:20] += 800
    after = write_raster(directory / "site_20210601.tif", pixels)
    model, path = directory / "model.json", directory / "change.tif"
    run_command("fit", before, "-k", 2, "-o", model)
    run_command("change", before, after, "--model", model, "-o", path, "--no-figure")
    return path


def test_batch_report_has_the_mosaic_and_links_to_each_scene(page, batch_directory):
    page.open_report(batch_directory / "overview.html")
    colors = read_legend_column(batch_directory / "east_20210504.tif", "color")
    assert page.get_screen_colors(*((x, 0.3) for x in (0.1, 0.4, 0.6, 0.9))) == colors * 2
    assert page.get_texts("#classes .amount") == ["144", "144"]
    assert sorted(page.get_texts("#scenes a")) == SCENE_NAMES
    assert "2021-05-04" in page.get_texts("#scenes td")
    assert page.get_texts("#failures td")[0] == "broken.tif"
    assert "-k 2" in page.get_texts("dd") and not page.find_elements("#save, .name")
    assert batch_directory.parent.name not in (batch_directory / "overview.html").read_text("utf-8")
    page.browser.find_element("link text", SCENE_NAMES[0]).click()
    page.wait_until(lambda: page.browser.title == f"Land cover of {SCENE_NAMES[0]}")


def test_change_report_locates_each_transition_on_both_dates(page, change_map):
    page.open_report(change_map)
    assert page.get_texts("#classes .label") == [
        "Class 1 to Class 2",
        "Class 1, unchanged",
        "Class 2, unchanged",
    ]
    assert page.get_texts("#matrix tbody td") == ["64.8", "7.2", "0", "72.0"]
    assert page.query_map(0.45, 0.25)[0] == "Class 1 to Class 2"
    assert page.get_texts("figcaption")[0] == "Before: site_20200601, 2020-06-01"
    assert not page.find_elements("#save, .chart")

    def get_panel_colors(*positions):
        selectors = (f"figure:nth-child({number}) .panel" for number in range(1, 5))
        return [page.get_screen_colors(*positions, selector=selector) for selector in selectors]

    page.find_elements("#matrix button")[1].click()
    assert page.get_texts("tr.selected .amount") == ["7.2"]
    changed, unchanged = zip(*get_panel_colors((0.45, 0.25), (0.45, 0.75)))
    assert changed[0] < "#30" < "#d0" < changed[1]  # the imagery is dark, and then bright
    assert list(changed[2:]) == [
        entry.color for entry in Model.load(change_map.with_name("model.json")).legend
    ]
    assert unchanged[2] == unchanged[3] != changed[2]
