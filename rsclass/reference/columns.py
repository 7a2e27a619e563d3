"""Find and parse the columns of a table that hold coordinates or geometries."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from rsclass.errors import TableError
from rsclass.io.tables import Table
from rsclass.io.tables.cells import is_number, is_text, parse_native_floats
from rsclass.reference.degrees import parse_angle
from rsclass.reference.geometry_cells import parse_geometry

_LONGITUDE_WORDS, _LATITUDE_WORDS = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
_LONGITUDE_COLUMNS, _LATITUDE_COLUMNS = (
    tuple(form.format(word) for word in words for form in ("{}", "{}_dd", "{}_deg", "decimal{}"))
    for words in (_LONGITUDE_WORDS, _LATITUDE_WORDS)
)
_X_COLUMNS = ("x", "easting", "point_x", "xcoord")
_Y_COLUMNS = ("y", "northing", "point_y", "ycoord")
_GEOMETRY_COLUMNS = ("wkt", ".geo", "geometry", "geom", "the_geom", "geopoint", "geoshape")
_GEOMETRY_WORDS = re.compile("geo|wkt|coord|gps|locat|posit|point|shape|lat.*lo?n|lo?n.*lat|xy")
_HEMISPHERE_COLUMN = re.compile(r"^(n.?s|e.?w)$|hemi|(lat|lon).*(ref|dir)", re.IGNORECASE)
_PROBE_CELL_COUNT = 5

# A row that contains one of these is the header.
HEADER_COLUMNS = (*_X_COLUMNS, *_LONGITUDE_COLUMNS, *_GEOMETRY_COLUMNS)


class AxisColumns(NamedTuple):
    x: int
    y: int
    is_geographic: bool


def find_axis_columns(table: Table, prefers_planar: bool) -> AxisColumns | None:
    """Return the columns of longitude and latitude, or of x and y."""
    longitude = _find_degree_column(table, _LONGITUDE_COLUMNS, _LONGITUDE_WORDS, _LATITUDE_WORDS)
    latitude = _find_degree_column(table, _LATITUDE_COLUMNS, _LATITUDE_WORDS, _LONGITUDE_WORDS)
    x, y = table.find_column(*_X_COLUMNS), table.find_column(*_Y_COLUMNS)
    candidates = [(longitude, latitude, True), (x, y, False)][:: -1 if prefers_planar else 1]
    for x_column, y_column, is_geographic in (*candidates, (x, latitude, True)):
        if x_column is not None and y_column is not None:
            return AxisColumns(x_column, y_column, is_geographic)
    return None


def list_coordinate_columns(table: Table) -> set[int | None]:
    """Return every column that holds a position, whether or not it is used."""
    names = (*_X_COLUMNS, *_Y_COLUMNS, *_LONGITUDE_COLUMNS, *_LATITUDE_COLUMNS)
    axes = find_axis_columns(table, prefers_planar=False)
    return {
        *map(table.find_column, names),
        *(axes[:2] if axes else ()),
        *(column for column, name in enumerate(table.header) if _HEMISPHERE_COLUMN.search(name)),
        *_list_geometry_columns(table),
    }


def require_geometry_column(table: Table) -> int:
    """Return the only column of geometries, or raise TableError."""
    columns = _list_geometry_columns(table)
    if not columns:
        raise TableError(
            f"{table.path}: it has no coordinates; expected the columns 'longitude' and "
            "'latitude', 'x' and 'y', or a column of geometries. "
            f"The columns are {', '.join(map(repr, table.header[:40]))}."
        )
    standard_column = table.find_column(*_GEOMETRY_COLUMNS)
    if standard_column is not None and standard_column in columns:
        return standard_column
    if len(columns) > 1:
        names = " and ".join(repr(table.header[column]) for column in columns)
        raise TableError(f"{table.path}: {names} hold geometries. Rename one to 'geometry'.")
    return columns[0]


def has_polygon_column(table: Table) -> bool:
    """Test for a standard geometry column of areas, whose x and y would be mere centroids."""
    column = table.find_column(*_GEOMETRY_COLUMNS)
    cells = [] if column is None else _probe_column(table, column)
    return any(parsed and parsed.geometry.area for parsed in map(parse_geometry, cells))


def parse_axis(table: Table, column: int, hemispheres: str) -> np.ndarray:
    """Parse a column of numbers or angles. `hemispheres` is "EW" or "NS"."""
    cells = table.get_texts(column)
    if parse_native_floats(cells) or not any(is_text(c) and parse_angle(c) for c in cells):
        values = np.array(table.parse_numbers(column))
    else:
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            angle = parse_angle(cell)
            if angle is None or angle.hemisphere not in hemispheres:
                raise table.make_row_error(
                    row,
                    f"column {table.header[column]!r} holds {cell[:40]!r}; expected degrees such "
                    f"as 15.51 or 15°30'36\"{hemispheres[0]}.",
                )
            values[row] = angle.degrees
    for other_column, name in enumerate(table.header):
        if _HEMISPHERE_COLUMN.search(name):
            letters = np.array([cell[:1].upper() for cell in table.get_texts(other_column)])
            values = np.where(letters == hemispheres[1], -abs(values), values)
    return values


def infer_is_x_first(column_name: str) -> bool | None:
    """Return the axis order that a name such as "lon, lat" states, or None."""
    name = column_name.casefold()
    if re.search(r"lat.*(lon|lng)|geopoint|\by\W*x\b", name):
        return False
    return True if re.search(r"(lon|lng).*lat|\bx\W*y\b", name) else None


def _find_degree_column(
    table: Table, names: Sequence[str], words: Sequence[str], other_words: Sequence[str]
) -> int | None:
    """Find one of `names`, or else a name with one of `words`, such as _location_latitude."""
    if (column := table.find_column(*names)) is not None:
        return column
    matches = []
    for column, name in enumerate(table.header):
        name_words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
        is_named = name_words.intersection(words) and name_words.isdisjoint(other_words)
        if is_named and any(map(parse_angle, _probe_column(table, column))):
            matches.append(column)
    if len(matches) > 1:
        titles = " and ".join(repr(table.header[column]) for column in matches)
        raise TableError(
            f"{table.path}: {titles} could be the {words[0]}. Rename one to {words[0]!r}."
        )
    return matches[0] if matches else None


def _list_geometry_columns(table: Table) -> list[int]:
    """Return the columns whose first cells are mostly geometries."""
    columns = []
    for column, name in enumerate(table.header):
        has_geometry_name = _GEOMETRY_WORDS.search(name.casefold())
        cells = _probe_column(table, column)
        # In a column of another name, "1,5" and "3 4" are not coordinate pairs.
        candidates = [
            cell
            for cell in cells
            if not is_number(cell)
            and (has_geometry_name or re.search(r"[(°]|\.\d{3}|^\w{42}|^\{", cell))
        ]
        if 2 * sum(parse_geometry(cell) is not None for cell in candidates) > len(cells):
            columns.append(column)
    return columns


def _probe_column(table: Table, column: int) -> list[str]:
    cells = (cell for cell in table.get_texts(column) if not is_missing(cell))
    return list(islice(cells, _PROBE_CELL_COUNT))


def is_missing(cell: str) -> bool:
    return not is_text(cell) and not is_number(cell)
