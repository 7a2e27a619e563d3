"""Write the legend as a CSV file, and parse it after the user has edited it."""

import re
from dataclasses import replace
from pathlib import Path

from rsclass.errors import TableError
from rsclass.io.tables import Table, read_table, write_table
from rsclass.landcover.covers import COVERS_BY_LABEL, Cover
from rsclass.landcover.edit import infer_cover
from rsclass.landcover.legend import Legend, MapClass
from rsclass.maps.summary import Summary
from rsclass.util.paths import StrPath
from rsclass.util.text import sanitise_text

SPREADSHEET_ERRORS = ("#NAME?", "#VALUE!", "#REF!", "#N/A")  # rejected as names


def write_legend(path: Path, summary: Summary) -> None:
    records = summary.to_records()
    write_table(path, list(records[0]), (list(record.values()) for record in records))


def read_legend(path: StrPath) -> Table:
    return read_table(path, header=True, expected_columns=("value",))


def parse_edited_classes(table: Table, legend: Legend) -> list[MapClass]:
    """Apply the table to each class of `legend`. Only `value` and `name` are required columns."""
    rows = _index_rows_by_value(table, legend)
    return [_parse_class(table, rows[entry.value], entry) for entry in legend]


def _index_rows_by_value(table: Table, legend: Legend) -> dict[int, int]:
    legend_values, rows = [entry.value for entry in legend], {}
    for row, value in enumerate(table.parse_numbers(table.require_column("value"))):
        if value == 0:  # a row for nodata is ignored
            continue
        if value not in legend_values:
            raise table.make_row_error(
                row, f"the map has no class {value:g}. Pass this map's legend."
            )
        if value in rows:
            raise table.make_row_error(
                row, f"class {value:g} has a row already. Remove the duplicate."
            )
        rows[int(value)] = row
    if missing_values := [str(value) for value in legend_values if value not in rows]:
        raise TableError(
            f"{table.path}: there is no row for class {', '.join(missing_values)}. Keep every row; "
            "to merge classes, assign them the same name."
        )
    return rows


def _parse_class(table: Table, row: int, entry: MapClass) -> MapClass:
    name = sanitise_text(
        table.rows[row][table.require_column("name", "class name", "class", "label")]
    )
    if not name:
        raise table.make_row_error(row, f"class {entry.value} has no name. Enter one.")
    if name in SPREADSHEET_ERRORS:
        raise table.make_row_error(
            row, f"the name is the spreadsheet's error {name}. Type it after a '."
        )
    cover = _parse_cover(table, row) or entry.cover
    color = entry.color
    if (column := table.find_column("color", "colour")) is not None:
        color = _parse_color(table, row, column) or (infer_cover(name) or cover).color
    confidence = _parse_confidence(table, row)
    return MapClass(
        entry.value, name, cover, entry.confidence if confidence is None else confidence, color
    )


def _parse_cover(table: Table, row: int) -> Cover | None:
    column = table.find_column("cover")
    if column is None or not (cell := table.rows[row][column]):
        return None
    if cover := infer_cover(cell):
        return cover
    raise table.make_row_error(
        row,
        f"{cell!r} is not a cover. Move it to the name column, "
        f"or use one of {', '.join(COVERS_BY_LABEL)}.",
    )


def parse_color(text: str) -> str | None:
    """Convert a CSS colour, six hex digits or "red,green,blue" to "#rrggbb". None if invalid."""
    text = text.lower().replace(" ", "")
    if hex_match := re.fullmatch("#?([0-9a-f]{6})", text):
        return f"#{hex_match[1]}"
    from PIL import ImageColor

    channels = re.fullmatch(r"(\d+,\d+,\d+)(,\d+)?", text)
    try:
        return "#" + bytes(ImageColor.getrgb(f"rgb({channels[1]})" if channels else text)[:3]).hex()
    except ValueError:
        return None


def _parse_color(table: Table, row: int, column: int) -> str | None:
    if not (cell := table.rows[row][column].lower()):
        return None
    if color := parse_color(cell):
        return color
    raise table.make_row_error(
        row, f"{cell!r} is not a colour; expected a value such as #2b7337 or dark green."
    )


def _parse_confidence(table: Table, row: int) -> float | None:
    column = table.find_column("confidence")
    if column is None or not (cell := table.rows[row][column]):
        return None
    # Parse the cell in isolation, with a decimal point: a confidence has no thousands separator.
    cell_table = replace(
        table,
        header=["confidence"],
        rows=[[cell.rstrip("% ").replace(",", ".")]],
        line_numbers=[table.line_numbers[row]],
    )
    number = cell_table.parse_numbers(0)[0] / (100 if "%" in cell else 1)
    if not 0 <= number <= 1:
        raise table.make_row_error(
            row, f"the confidence {cell} is not from 0 to 1. Correct the value."
        )
    return round(number, 6)
