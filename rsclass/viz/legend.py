"""The figure's legend: swatches, names and areas, in one or more columns."""

import math
from collections.abc import Sequence

import numpy as np

from rsclass.maps.summary import LegendRow, format_amount, format_percent
from rsclass.viz.canvas import BORDER_GREY, Canvas
from rsclass.viz.text import TextStyle

GUTTER = 56  # pixels between columns

_MAX_NAME_WIDTH_EM = 15
_MAX_NAME_LINES = 3


class FigureLegend:
    """A legend that is measured on construction, so that the figure's layout can depend on it."""

    def __init__(self, rows: Sequence[LegendRow]) -> None:
        font_size = 28 if len(rows) <= 24 else 22 if len(rows) <= 80 else 18
        padding = round(font_size * (0.3 if len(rows) <= 24 else 0.05))
        self._style = style = TextStyle(font_size)
        self._percent_style = TextStyle(font_size, grey=85)
        self._header_style = TextStyle(font_size, bold=True)
        self._rows = rows
        self._name_lines = [self._wrap_name(row) for row in rows]
        self._unit = "Pixels" if rows[0].hectares is None else "Hectares"

        name_width = max(style.measure_width(line) for lines in self._name_lines for line in lines)
        longest_amount = max((format_amount(row) for row in rows), key=len)
        amount_width = max(
            style.measure_width(longest_amount), self._header_style.measure_width(self._unit)
        )
        self._name_left = round(1.9 * font_size)
        name_right = self._name_left + max(name_width, 3 * font_size)
        self._amount_right = name_right + font_size + amount_width
        self._column_width = round(self._amount_right + 3.7 * font_size)
        self._header_height = self._header_style.line_height + font_size // 2 + padding
        self._row_heights = [len(lines) * style.line_height + padding for lines in self._name_lines]

    def measure_width(self, column_count: int) -> int:
        return column_count * (self._column_width + GUTTER) - GUTTER

    def measure_height(self, column_count: int) -> int:
        return self._header_height + max(
            sum(self._row_heights[index] for index in row_indices)
            for row_indices in self._split_rows(column_count)
        )

    def count_fitting_columns(self, width: int) -> int:
        """Return how many columns fit in `width`: at least 1, and at most one per row."""
        return max(1, min(len(self._rows), (width + GUTTER) // (self._column_width + GUTTER)))

    def draw_columns(self, canvas: Canvas, left: int, top: int, column_count: int) -> None:
        for column_index, row_indices in enumerate(self._split_rows(column_count)):
            x, y = left + column_index * (self._column_width + GUTTER), top + self._header_height
            self._draw_header(canvas, x, top)
            for index in row_indices:
                self._draw_row(canvas, x, y, self._rows[index], self._name_lines[index])
                y += self._row_heights[index]

    def _wrap_name(self, row: LegendRow) -> list[str]:
        max_width = _MAX_NAME_WIDTH_EM * self._style.size
        lines = self._style.wrap_text(row.entry.name, max_width, _MAX_NAME_LINES)
        if row.entry.is_doubtful:
            lines[-1] += " ?"
        return lines

    def _split_rows(self, column_count: int) -> list[range]:
        """Return the row indices of each column."""
        indices = range(len(self._rows))
        rows_per_column = math.ceil(len(indices) / column_count)
        return [indices[start : start + rows_per_column] for start in indices[::rows_per_column]]

    def _draw_header(self, canvas: Canvas, x: int, y: int) -> None:
        style = self._header_style
        style.draw_text(canvas, x, y, "Class")
        style.draw_text(canvas, x + self._amount_right, y, self._unit, anchor=1)
        style.draw_text(canvas, x + self._column_width, y, "%", anchor=1)
        border_y = y + style.line_height + style.size // 5
        canvas.drawing.line((x, border_y, x + self._column_width, border_y), BORDER_GREY)

    def _draw_row(
        self, canvas: Canvas, x: int, y: int, row: LegendRow, name_lines: list[str]
    ) -> None:
        style = self._style
        swatch = np.full((style.size, round(1.35 * style.size)), row.entry.value, np.uint8)
        canvas.add_raster(x + 1, y + round(0.15 * style.size), swatch)
        for index, line in enumerate(name_lines):
            style.draw_text(canvas, x + self._name_left, y + index * style.line_height, line)
        style.draw_text(canvas, x + self._amount_right, y, format_amount(row), anchor=1)
        self._percent_style.draw_text(
            canvas, x + self._column_width, y, format_percent(row), anchor=1
        )
