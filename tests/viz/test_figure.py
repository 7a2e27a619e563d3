import numpy as np
import pytest
from affine import Affine
from PIL import Image
from rasterio.crs import CRS
from rasterio.windows import Window

from rsclass.geo.grid import Grid
from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import MapClass
from rsclass.maps.summary import Caption, LegendRow
from rsclass.viz import text as fonts
from rsclass.viz.figure import write_figure
from rsclass.viz.preview import Preview
from rsclass.viz.view import MapView
from tests.class_maps import SPECIAL_CHARACTER_NAMES
from tests.commands import OLINDA, run_command
from tests.rasters import UTM


def make_grid(rows, cols, crs=UTM["crs"], transform=UTM["transform"]):
    return Grid(rows, cols, crs and CRS.from_user_input(crs), transform)


def make_legend_rows(*names):
    entries = [MapClass(v, n, Cover.BARE, 1, f"#{v:02x}00fe") for v, n in enumerate(names, 1)]
    return [LegendRow(entry, 100, 9.0, 1.0, None) for entry in entries]


@pytest.fixture
def drawn_text(monkeypatch):
    """Record the text and bounding box of every line that is drawn."""
    lines, draw = [], fonts.TextStyle.draw_text

    def record_text(self, canvas, x, y, text, anchor=0):
        left = x - anchor * self.measure_width(text)
        lines.append((text, (left, y, left + self.measure_width(text), y + self.size)))
        draw(self, canvas, x, y, text, anchor)

    monkeypatch.setattr(fonts.TextStyle, "draw_text", record_text)
    return lines


def test_figure_has_title_resolution_scale_and_area(tmp_path, drawn_text):
    run_command("classify", OLINDA, "-o", tmp_path / "map.tif")
    all_text = " | ".join(text for text, _ in drawn_text)
    for part in ("Land cover of olinda", "28.5 m pixels", "2 km", "9,978 ha mapped", "automatic"):
        assert part in all_text


@pytest.mark.parametrize(
    ("count", "shape"), [(1, (1, 1)), (12, (9, 4000)), (40, (900, 800)), (255, (4000, 9))]
)
def test_figure_shows_every_class_without_overlapping_text(tmp_path, drawn_text, count, shape):
    names = ["long name " * 30, *SPECIAL_CHARACTER_NAMES, *(f"Class {n}" for n in range(255))][
        :count
    ]
    caption = Caption("T48QUE_" * 30, "2020", ["A note."])
    write_figure(
        tmp_path / "a.png",
        np.ones((1, 1), "u1"),
        make_grid(*shape),
        make_legend_rows(*names),
        caption,
    )
    with Image.open(tmp_path / "a.png") as image:
        colours = {colour for _, colour in image.convert("RGB").getcolors(1000)}
    assert colours >= {(value, 0, 254) for value in range(1, count + 1)}
    assert {text for text, _ in drawn_text} >= {*names[4:], *names[1:2]}
    left, top, right, bottom = np.array([box for _, box in drawn_text]).T
    assert left.min() >= 0 and right.max() <= image.width and bottom.max() <= image.height
    is_disjoint = (right[:, None] <= left) | (bottom[:, None] <= top)
    assert (is_disjoint | is_disjoint.T).sum() == len(left) * (len(left) - 1)


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:32633", UTM["transform"], (300.1, 300.1)),
        ("EPSG:4326", Affine(0.01, 0, 10, 0, -0.01, 60.05), (5580, 11141)),
        ("EPSG:3857", Affine(100, 0, 0, 0, -100, 8_400_238), (501.3, 500.4)),
        ("EPSG:2263", Affine(10, 0, 1e6, 0, -10, 2e5), (30.48, 30.48)),
        ('LOCAL_CS["site",UNIT["metre",1]]', Affine(2, 0, 0, 0, -2, 0), (20, 20)),
    ],
)
def test_view_size_is_in_ground_metres(crs, transform, metres):
    view = MapView.from_grid(make_grid(10, 10, crs, transform))
    assert view.has_scale and (view.width, view.height) == pytest.approx(metres, rel=0.002)


def test_view_without_crs_has_no_scale_and_keeps_row_order():
    view = MapView.from_grid(Grid(2, 1))
    assert not view.has_scale
    assert view.render_pixels(np.array([[1], [2]], "u1"), (1, 2)).tolist() == [[1], [2]]


def test_south_up_grid_is_rendered_north_up():
    view = MapView.from_grid(make_grid(2, 1, transform=Affine(30, 0, 500_000, 0, 30, 5e6)))
    assert view.render_pixels(np.array([[1], [2]], "u1"), (1, 2)).tolist() == [[2], [1]]
    assert view.north_angle == pytest.approx(0, abs=0.1)


def test_north_angle_points_to_pole():
    view = MapView.from_grid(make_grid(9, 9, "EPSG:3413", Affine(30, 0, 1e6, 0, -30, 0)))
    assert view.north_angle == pytest.approx(-90, abs=0.1)


def test_preview_is_independent_of_window_size():
    pixels, grid = np.random.default_rng(0).integers(0, 255, (90, 70), "u1"), Grid(90, 70)
    single_window, tiled = Preview(grid, 30), Preview(grid, 30)
    single_window.add_window(Window(0, 0, 70, 90), pixels)
    for window in grid.iter_windows(2, 16):
        tiled.add_window(window, pixels[window.toslices()])
    assert (
        np.array_equal(single_window.pixels, tiled.pixels)
        and single_window.pixels[1, 0] == pixels[4, 1]
    )


def test_chinese_is_drawn_in_a_system_font(tmp_path, caplog):
    if not fonts._find_system_font(frozenset("森林水体")):
        pytest.skip("no Chinese font (such as fonts-wqy-microhei) is installed")
    for name in ("森林", "水体"):
        write_figure(
            tmp_path / name, np.ones((1, 1), "u1"), Grid(1, 1), make_legend_rows(name), Caption("")
        )
    assert (tmp_path / "森林").read_bytes() != (tmp_path / "水体").read_bytes()
    assert not caplog.text


def test_warning_lists_missing_glyphs(tmp_path, caplog):
    rows = make_legend_rows("Forêt \U0010fff0")
    write_figure(tmp_path / "a.png", np.ones((1, 1), "u1"), Grid(1, 1), rows, Caption(""))
    assert "boxes for \U0010fff0," in caplog.text
