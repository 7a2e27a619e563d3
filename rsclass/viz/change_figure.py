"""The PNG figure of a change map: both dates and the changes, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rsclass.maps.change_summary import ChangeSummary
from rsclass.viz.figure import (
    GAP,
    MARGIN,
    add_scale_bar_size,
    create_captioned_canvas,
    draw_scale_bar,
)
from rsclass.viz.legend import FigureLegend
from rsclass.viz.report.imagery import ImageryCollector
from rsclass.viz.text import TextStyle, warn_missing_glyphs
from rsclass.viz.view import MapView

_WIDTH, _MAX_PANEL_HEIGHT = 2100, 1200  # pixels
_MAX_ROW_COUNT = 15  # the legend's CSV file has the smaller changes
_HEADING_STYLE = TextStyle(26, bold=True)


@dataclass(frozen=True)
class ChangeFigure:
    """The result, and the imagery before and after."""

    summary: ChangeSummary
    collectors: Sequence[ImageryCollector]

    def write(self, path: Path, pixels: np.ndarray) -> None:
        """Write the figure of `pixels`, map values that cover the grid at any resolution."""
        summary, view = self.summary, MapView.from_grid(self.summary.origin.grid)
        panel_width = (_WIDTH - 2 * GAP) // 3
        long_side = panel_width * max(1, view.height / view.width)
        size = view.fit_size(round(min(long_side, _MAX_PANEL_HEIGHT)))
        rows = summary.changed_rows[:_MAX_ROW_COUNT] or [r for r in summary.rows if r.pixels]
        legend = FigureLegend(rows)
        column_count = legend.count_fitting_columns(_WIDTH)
        map_y = _HEADING_STYLE.line_height + GAP // 4
        legend_y = map_y + add_scale_bar_size(view, size)[1] + GAP
        caption = summary.build_caption()
        if (omitted_count := len(summary.changed_rows) - _MAX_ROW_COUNT) > 0:
            note = f"{summary.files['legend'].name} also lists {omitted_count} smaller changes."
            caption = caption._replace(footnotes=[note, *caption.footnotes])
        body_size = _WIDTH, legend_y + legend.measure_height(column_count)
        entries = list(summary.transitions.legend)
        canvas, top = create_captioned_canvas(caption, view, body_size, entries)

        lefts = [MARGIN + index * (panel_width + GAP) for index in range(3)]
        headings = f"Before: {summary.labels[0]}", f"After: {summary.labels[1]}", "Change"
        for left, heading in zip(lefts, headings):
            line = _HEADING_STYLE.wrap_text(heading, panel_width, max_lines=1)[0]
            _HEADING_STYLE.draw_text(canvas, left, top, line)
        for left, collector in zip(lefts, self.collectors):
            canvas.add_image(left, top + map_y, next(iter(collector.render_images(size).values())))
        canvas.add_raster(lefts[2], top + map_y, view.render_pixels(pixels, size))
        if view.has_scale:
            draw_scale_bar(canvas, MARGIN, top + map_y + size[1], view, size)
        legend.draw_columns(canvas, MARGIN, top + legend_y, column_count)
        canvas.write_png(path)
        warn_missing_glyphs(path, "".join([*headings, *(row.entry.name for row in rows)]))
