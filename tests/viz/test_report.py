"""Read the report: the map, the legend and the charts, on a desktop, a phone and paper."""

import itertools
import math
import shutil
import subprocess

import numpy as np
import pytest
from affine import Affine
from PIL import Image
from rasterio.warp import transform
from selenium.webdriver import ActionChains, Keys

from rsclass.landcover.legend import generate_distinct_color
from rsclass.version import VERSION
from tests.class_maps import create_three_class_map, edit_legend, read_legend_column
from tests.commands import run_command
from tests.rasters import make_noise, read_band, write_raster

LONG_NAME = "Seasonally inundated low vegetation with scattered trees"
PALE_COLOR = "#f4f0d0"


def classify_with_report(scene, *options):
    path = scene.with_name("map.tif")
    run_command("classify", scene, "-o", path, "--report", "--no-figure", *options)
    return path


@pytest.fixture(scope="module")
def simple_map(tmp_path_factory):
    """Three classes with imagery. The first has a long name, and the second is doubtful."""
    source = create_three_class_map(tmp_path_factory.mktemp("simple"), "--report")
    legend = edit_legend(source, name={1: LONG_NAME}, confidence={2: "0.3"})
    path = source.with_name("named.tif")
    run_command("relabel", source, "-o", path, "--legend", legend, "--report", "--no-figure")
    return path


@pytest.fixture(scope="module")
def cloudy_map(tmp_path_factory):
    """Stripes of 10 rows: two classes, cloud, masked ground and nodata."""
    directory = tmp_path_factory.mktemp("cloudy")
    stripes = np.array([[100, 900, 4000, 500, 0]] * 3 + [[4, 4, 9, 4, 0]], np.uint16)
    pixels = stripes.repeat(10, axis=1)[..., None].repeat(60, axis=2)
    scene = write_raster(directory / "scene.tif", pixels, ("red", "green", "blue", "SCL"), nodata=0)
    mask = write_raster(directory / "mask.tif", (pixels[0] == 500).astype("uint8"))
    return classify_with_report(scene, "-k", 2, "--mask", mask, "--seed", 3)


@pytest.fixture(scope="module")
def many_class_map(tmp_path_factory):
    names = [f"reflectance_{index}" for index in range(30)]
    path = tmp_path_factory.mktemp("many") / "scene.tif"
    return classify_with_report(write_raster(path, make_noise(30, 20, 20), names), "-k", 40)


def get_brightness(color):
    return sum(bytes.fromhex(color[1:])) / 3


def test_swipe_zoom_and_highlight(page, simple_map):
    page.open_report(simple_map)
    colors = read_legend_column(simple_map, "color")
    assert page.get_screen_colors((0.2, 0.08), (0.6, 0.08)) == ["#000000", colors[0]]
    page.perform_pointer_paths("mouse", [(0.35, 0.5), (0.75, 0.5)])
    assert page.get_screen_colors((0.6, 0.08), (0.9, 0.08)) == ["#000000", colors[0]]
    page.click_map(0.5, 0.8)
    faded, highlighted = page.get_screen_colors((0.9, 0.08), (0.9, 0.9))
    assert faded != colors[0] and highlighted == colors[2]
    assert page.get_texts(".selected .highlight") == ["3"]
    assert len(page.find_elements("#spectra .faded")) == 2
    assert page.get_texts("#scale") == ["50 m"]
    page.find_element("#zoom-in").click()
    assert page.get_texts("#scale") == ["20 m"]


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="poppler-utils is not installed")
def test_print_has_the_complete_map_and_a_colored_legend(page, simple_map, tmp_path):
    page.open_report(simple_map)
    page.find_element("#zoom-in").click()
    page.click_map(0.9, 0.9)
    pdf = page.print_pdf(tmp_path / "report.pdf")
    subprocess.run(["pdftoppm", "-r", "50", "-singlefile", pdf, tmp_path / "first"], check=True)
    pixels = np.asarray(Image.open(tmp_path / "first.ppm")).astype(int)
    masks = [
        np.abs(pixels - list(bytes.fromhex(color[1:]))).max(axis=2) < 8
        for color in read_legend_column(simple_map, "color")
    ]
    map_rows = [mask.sum(axis=1) > 0.8 * pixels.shape[1] for mask in masks]
    heights = np.sum(map_rows, axis=1)
    assert heights / heights.sum() == pytest.approx(np.array([1, 2, 3]) / 6, abs=0.05)
    assert (np.diff(np.flatnonzero(masks[0][map_rows[0].argmax() + 3])) == 1).all()  # no divider
    assert all(mask[np.flatnonzero(map_rows[2])[-1] + 25 :].sum() > 20 for mask in masks)
    assert not (np.abs(pixels - (0x1F, 0x6F, 0xEB)).max(axis=2) < 8).any()  # the controls' colour
    text = subprocess.check_output(["pdftotext", "-layout", "-l", "1", pdf, "-"], text=True)
    assert LONG_NAME in text and "Class 3" in text and "50 m" in text
    assert not any(control in text for control in ("Save", "Undo", "Imagery", "Click"))


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler-utils is not installed")
def test_printed_legend_is_on_one_page(page, many_class_map, tmp_path):
    page.open_report(many_class_map)
    pdf = page.print_pdf(tmp_path / "report.pdf")
    sheets = subprocess.check_output(["pdftotext", pdf, "-"], text=True).split("\f")
    assert any("Class 1\n" in sheet and "Class 40" in sheet for sheet in sheets)


@pytest.mark.parametrize("width", [390, 1024])
def test_names_areas_and_chart_text_are_legible(page, simple_map, width):
    page.open_report(simple_map, width)
    assert page.run_script("return document.documentElement.scrollWidth") <= width
    assert all(box["right"] <= width for box in page.get_boxes(".amount, .percent"))
    overflow = (
        "element.scrollWidth - element.clientWidth + element.scrollHeight - element.clientHeight"
    )
    assert max(page.evaluate_all(".name", overflow)) <= 1
    assert min(page.evaluate_all("svg", "element.getScreenCTM().a")) > 0.95  # text is 12 px


def test_touch_queries_and_pinches_the_map(page, simple_map):
    page.open_report(simple_map, 390)
    page.perform_pointer_paths("touch", [(0.8, 0.08)])
    assert page.find_element("#hovered-class").text == LONG_NAME
    assert page.find_element("#frame").value_of_css_property("touch-action") == "pan-y"
    page.perform_pointer_paths(
        "touch", [(0.6, 0.5), (0.5, 0.5), (0.42, 0.5)], [(0.75, 0.5), (0.85, 0.5), (0.93, 0.5)]
    )
    assert page.get_texts("#scale") == ["20 m"]


def test_swiping_the_map_scrolls_the_page(page, simple_map):
    if page.browser.name == "firefox":
        pytest.skip("geckodriver's touches do not scroll")
    page.open_report(simple_map, 390)
    page.perform_pointer_paths("touch", [(0.8, y) for y in (0.9, 0.7, 0.5, 0.3, 0.1)])
    assert page.wait_until(lambda: page.run_script("return scrollY")) > 0


def test_keyboard_focuses_pans_and_queries_the_map(page, simple_map):
    page.open_report(simple_map)
    page.find_element("#zoom-in").send_keys(Keys.TAB)
    assert page.browser.switch_to.active_element == page.find_element("#frame")
    ActionChains(page.browser).send_keys("+", Keys.ARROW_UP * 16).perform()
    assert page.get_texts("#hovered-class") == [LONG_NAME]
    assert page.get_screen_colors((0.9, 0.1)) == read_legend_column(simple_map, "color")[:1]
    ActionChains(page.browser).send_keys(Keys.ENTER).perform()
    assert page.get_texts(".selected .highlight") == ["1"]
    ActionChains(page.browser).send_keys(Keys.ESCAPE).perform()
    assert not page.find_elements(".selected")
    assert all(key in page.find_element("#map-help").text for key in ("Esc", "Ctrl+wheel"))


def test_only_doubtful_names_are_marked_and_second_click_clears(page, simple_map):
    page.open_report(simple_map)
    assert [mark.is_displayed() for mark in page.find_elements(".doubtful")] == [False, True, False]
    for expected_values in ["1"], []:
        page.find_element(".name").click()
        assert page.get_texts(".selected .highlight") == expected_values


def test_cloud_mask_and_nodata_are_distinct(page, cloudy_map):
    page.open_report(cloudy_map)
    names = ["Cloud or shadow", "Masked", "No data"]
    assert (
        page.get_texts("#gaps .label") == names and page.get_texts("#gaps .amount") == ["54.0"] * 3
    )
    assert [page.query_map(0.8, y)[0] for y in (0.5, 0.7, 0.9)] == names
    cloud, masked, nodata, cloud_imagery, masked_imagery = page.get_screen_colors(
        (0.8, 0.5), (0.8, 0.7), (0.8, 0.9), (0.2, 0.5), (0.2, 0.7)
    )
    assert len({cloud, masked, nodata}) == 3 and nodata == masked_imagery == "#ffffff"
    assert 220 < get_brightness(cloud_imagery) < 250

    page.set_color(0, PALE_COLOR)
    page.click_map(0.8, 0.1)
    highlighted, *others = page.get_screen_colors(*((0.8, y) for y in (0.1, 0.3, 0.5, 0.7, 0.9)))
    assert highlighted == PALE_COLOR and max(map(get_brightness, others)) < 100


def test_distinct_colors_do_not_nearly_repeat():
    colors = [bytes.fromhex(generate_distinct_color(index)[1:]) for index in range(255)]
    assert min(itertools.starmap(math.dist, itertools.combinations(colors[:40], 2))) > 30
    assert len(set(colors)) == 255


def test_selected_class_is_revealed_and_drawn_on_top(page, many_class_map):
    page.open_report(many_class_map)
    assert len(page.find_elements("#spectra polyline")) == 40
    assert len(page.find_elements("#scatter circle")) == 40
    assert (
        sum(page.evaluate_all("#scatter path", "element.getAttribute('d').split('M').length - 1"))
        > 390
    )
    row, column = np.argwhere(read_band(many_class_map) == 38)[0]
    page.click_map((column + 0.5) / 20, (row + 0.5) / 20)
    container, selected = page.get_boxes("#legend-scroll, tr.selected")
    assert container["top"] < selected["top"] and selected["bottom"] <= container["bottom"] + 1
    assert page.evaluate_all("#spectra g", "element.dataset.value")[-1] == "38"


def test_axis_labels_do_not_overlap(page, many_class_map):
    page.open_report(many_class_map, 390)
    for a, b in itertools.combinations(page.get_boxes("svg text"), 2):
        overlap_width = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert overlap_width <= 0 or min(a["bottom"], b["bottom"]) <= max(a["top"], b["top"])


@pytest.mark.parametrize(
    ("crs", "grid_transform"),
    [
        ("EPSG:32660", Affine(300, 0, 700_000, 0, -300, 5_000_000) @ Affine.rotation(20)),
        ("EPSG:4326", Affine(0.01, 0, -35, 0, 0.01, -8)),
    ],
    ids=["rotated across the antimeridian", "south-up degrees"],
)
def test_pointer_coordinates(page, tmp_path, crs, grid_transform):
    profile = {"crs": crs, "transform": grid_transform}
    scene = write_raster(tmp_path / "scene.tif", make_noise(1, 300, 300), **profile)
    page.open_report(classify_with_report(scene, "-k", 2))
    xs, ys = zip(*(grid_transform @ corner for corner in itertools.product((0, 300), repeat=2)))
    (box,), (left, top) = page.get_boxes("#frame"), page.get_frame_offset(0.7, 0.4)
    x = min(xs) + np.ptp(xs) * (left - box["left"]) / box["width"]
    y = max(ys) - np.ptp(ys) * (top - box["top"]) / box["height"]
    (longitude,), (latitude,) = transform(crs, "EPSG:4326", [x], [y])
    words = page.query_map(0.7, 0.4)[1].replace("°", "").replace(",", "").split()
    assert words[1:4:2] == ["NS"[latitude < 0], "W"]
    assert [float(words[0]), -float(words[2])] == pytest.approx(
        [abs(latitude), longitude], abs=1e-3
    )
    if crs != "EPSG:4326":
        assert [float(words[6]), float(words[8])] == pytest.approx([x, y], abs=1)


def test_method_statement_omits_directories(page, cloudy_map):
    page.open_report(cloudy_map)
    method = dict(zip(page.get_texts("dt"), page.get_texts("dd")))
    assert method["Input files"].startswith("scene.tif")
    assert method["Reading options"] == "--mask mask.tif"
    assert method["Fitting options"] == "-k 2 --seed 3"
    assert method["Software"] == f"rsclass {VERSION}"
    assert cloudy_map.parent.name not in cloudy_map.with_suffix(".html").read_text("utf-8")


def test_report_without_imagery_shows_only_map(page, tmp_path):
    path = tmp_path / "relabelled.tif"
    arguments = create_three_class_map(tmp_path), "-o", path, "--report", "--no-figure"
    assert "no imagery" in run_command("relabel", *arguments).stderr
    page.open_report(path)
    assert page.get_screen_colors((0.1, 0.08)) == read_legend_column(path, "color")[:1]
    assert len(page.find_elements("#scatter circle")) == 3
    assert not page.find_element("#handle").is_displayed()


def test_an_empty_unreferenced_map_has_a_report(page, tmp_path):
    no_georeferencing = {"crs": None, "transform": None}
    scene = write_raster(tmp_path / "<b>.tif", make_noise(2, 9, 9, "float32"), **no_georeferencing)
    run_command("fit", scene, "-o", tmp_path / "model.json")
    write_raster(scene, np.full((2, 9, 9), np.nan, "float32"), **no_georeferencing)
    page.open_report(classify_with_report(scene, "--model", tmp_path / "model.json"))
    assert page.get_texts("#unit") == ["Pixels"] and not page.find_elements("b")
    assert page.query_map(0.5, 0.3) == ["No data", "column 4, row 2"]
