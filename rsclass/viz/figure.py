"""The PNG figure of a map: title, legend with areas, scale bar, north arrow and footnotes.

It is drawn with Pillow, which works on any thread and takes less time than importing matplotlib.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from affine import Affine
from PIL import Image, ImageDraw

from rsclass.geo.grid import Grid
from rsclass.landcover.legend import MapClass
from rsclass.maps.summary import Caption, LegendRow
from rsclass.util.text import sanitise_text
from rsclass.viz.canvas import Canvas
from rsclass.viz.legend import GUTTER, FigureLegend
from rsclass.viz.text import TextStyle, warn_missing_glyphs
from rsclass.viz.view import MapView

# Lengths are in pixels of the figure.
MARGIN, GAP = 56, 28
_MAP_SIZE = 1200  # maximum width and height of a map with the legend on its right
_WIDE_MAP_SIZE = 1700  # the same with the legend below
_MIN_WIDTH, _MAX_WIDTH = 1000, 2100
_SCALE_BAR_HEIGHT, _MIN_SCALE_BAR_WIDTH = 84, 420  # including the north arrow
_ARROW_VERTICES = ((0, -24), (12, 20), (0, 10), (-12, 20))
_ARROW_SIZE, _ARROW_SUPERSAMPLING = 56, 4

_TITLE_STYLE = TextStyle(42, bold=True)
_SUBTITLE_STYLE = TextStyle(26, grey=85)
_FOOTER_STYLE = TextStyle(22, grey=85)
_LABEL_STYLE = TextStyle(22)

StyledLines = list[tuple[TextStyle, str]]


class _Layout(NamedTuple):
    """Geometry of the map and its legend, relative to the map's top left corner."""

    map_size: tuple[int, int]
    legend_offset: tuple[int, int]
    column_count: int
    width: int
    height: int


def write_figure(
    path: Path, pixels: np.ndarray, grid: Grid, rows: Sequence[LegendRow], caption: Caption
) -> None:
    """Write the figure of `pixels`, uint8 class values that cover `grid` at any resolution."""
    view, legend = MapView.from_grid(grid), FigureLegend(rows)
    layout = _compute_side_layout(view, legend) or _compute_stacked_layout(view, legend)
    entries = [row.entry for row in rows]
    canvas, map_top = create_captioned_canvas(caption, view, (layout.width, layout.height), entries)
    canvas.add_raster(MARGIN, map_top, view.render_pixels(pixels, layout.map_size))
    if view.has_scale:
        draw_scale_bar(canvas, MARGIN, map_top + layout.map_size[1], view, layout.map_size)
    legend_x, legend_y = layout.legend_offset
    legend.draw_columns(canvas, MARGIN + legend_x, map_top + legend_y, layout.column_count)
    canvas.write_png(path)
    warn_missing_glyphs(
        path, sanitise_text(caption.title) + "".join(entry.name for entry in entries)
    )


def create_captioned_canvas(
    caption: Caption, view: MapView, body_size: tuple[int, int], entries: list[MapClass]
) -> tuple[Canvas, int]:
    """Return a canvas with the caption above and below an empty body, and the body's top."""
    (width, height), footnotes = body_size, [*caption.footnotes]
    if not view.has_uniform_scale:
        footnotes.append("The scale is true at the centre of the map.")
    header = _wrap_texts(_TITLE_STYLE, [caption.title], width)
    header += _wrap_texts(_SUBTITLE_STYLE, [caption.subtitle], width)
    footer = _wrap_texts(_FOOTER_STYLE, footnotes, width)
    body_top = MARGIN + _measure_height(header) + GAP
    footer_top = body_top + height + GAP
    canvas = Canvas(width + 2 * MARGIN, footer_top + _measure_height(footer) + MARGIN, entries)
    _draw_lines(canvas, MARGIN, header)
    _draw_lines(canvas, footer_top, footer)
    return canvas, body_top


def _compute_side_layout(view: MapView, legend: FigureLegend) -> _Layout | None:
    """Put the legend right of the map. Return None if the figure would be too wide or too tall."""
    if view.width > 1.7 * view.height:
        return None
    map_size = view.fit_size(_MAP_SIZE)
    map_width, map_height = add_scale_bar_size(view, map_size)
    legend_x = map_width + GUTTER
    for column_count in range(1, legend.count_fitting_columns(_MAX_WIDTH - legend_x) + 1):
        legend_height = legend.measure_height(column_count)
        if legend_height <= _MAP_SIZE + 2 * _SCALE_BAR_HEIGHT:
            width = max(legend_x + legend.measure_width(column_count), _MIN_WIDTH)
            return _Layout(
                map_size, (legend_x, 0), column_count, width, max(map_height, legend_height)
            )
    return None


def _compute_stacked_layout(view: MapView, legend: FigureLegend) -> _Layout:
    """Put the legend below the map."""
    map_size = view.fit_size(_WIDE_MAP_SIZE)
    legend_y = add_scale_bar_size(view, map_size)[1] + GAP
    column_count = legend.count_fitting_columns(_WIDE_MAP_SIZE)
    if legend.measure_height(column_count) > _MAP_SIZE:
        column_count = legend.count_fitting_columns(_MAX_WIDTH)
    width = max(_WIDE_MAP_SIZE, legend.measure_width(column_count))
    height = legend_y + legend.measure_height(column_count)
    return _Layout(map_size, (0, legend_y), column_count, width, height)


def add_scale_bar_size(view: MapView, map_size: tuple[int, int]) -> tuple[int, int]:
    """Return the width and height of the map together with its scale bar, if it has one."""
    if not view.has_scale:
        return map_size
    return max(map_size[0], _MIN_SCALE_BAR_WIDTH), map_size[1] + _SCALE_BAR_HEIGHT


def _wrap_texts(style: TextStyle, texts: Sequence[str], width: int) -> StyledLines:
    paragraphs = (
        style.wrap_text(sanitise_text(text), width, max_lines=3) for text in texts if text
    )
    return [(style, line) for lines in paragraphs for line in lines]


def _measure_height(lines: StyledLines) -> int:
    return sum(style.line_height for style, _ in lines)


def _draw_lines(canvas: Canvas, top: int, lines: StyledLines) -> None:
    for style, line in lines:
        style.draw_text(canvas, MARGIN, top, line)
        top += style.line_height


def draw_scale_bar(
    canvas: Canvas, left: int, top: int, view: MapView, map_size: tuple[int, int]
) -> None:
    """Draw the scale bar and north arrow of a map whose lower left corner is (`left`, `top`)."""
    pixels_per_metre = max(map_size) / max(view.width, view.height)
    available_width = max(map_size[0], _MIN_SCALE_BAR_WIDTH)
    # The bar has the longest round length that fits.
    max_metres = max(available_width / 3, 250) / pixels_per_metre
    magnitude = 10 ** math.floor(math.log10(max_metres))
    metres = max(step * magnitude for step in (0.5, 1, 2, 5) if step * magnitude <= max_metres)
    label = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"

    length, y = metres * pixels_per_metre, top + 26
    segment_count = 5 if label.startswith("5") else 4
    for index in range(segment_count):
        start, end = (round(left + length * edge / segment_count) for edge in (index, index + 1))
        canvas.drawing.rectangle((start, y, end, y + 10), fill=255 if index % 2 else 17, outline=17)
    _LABEL_STYLE.draw_text(canvas, left, y + 16, "0")
    _LABEL_STYLE.draw_text(canvas, left + length, y + 16, label, anchor=0.5)
    if view.north_angle is not None:
        _draw_north_arrow(canvas, left + available_width - _ARROW_SIZE, top + 16, view.north_angle)


def _draw_north_arrow(canvas: Canvas, x: int, y: int, north_angle: float) -> None:
    # Grid north differs slightly from true north on most maps, and a slight tilt looks like a bug.
    rotation = Affine.rotation(north_angle if abs(north_angle) > 4 else 0)
    centring = Affine.translation(_ARROW_SIZE / 2, _ARROW_SIZE / 2)
    transform = Affine.scale(_ARROW_SUPERSAMPLING) @ centring @ rotation
    mask = Image.new("L", (_ARROW_SIZE * _ARROW_SUPERSAMPLING,) * 2)
    ImageDraw.Draw(mask).polygon([transform @ vertex for vertex in _ARROW_VERTICES], 255)
    canvas.drawing.bitmap((x, y), mask.reduce(_ARROW_SUPERSAMPLING), _LABEL_STYLE.grey)
    _LABEL_STYLE.draw_text(canvas, x, y + 14, "N", anchor=1)
