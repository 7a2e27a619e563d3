"""Reference data from a text table or a workbook."""

import logging
from dataclasses import replace

import numpy as np
import shapely

from rsclass.errors import OptionError, TableError
from rsclass.geo.grid import Grid
from rsclass.geo.reproject import GeometryProjector
from rsclass.io.tables import Table, read_table
from rsclass.io.vector import Features, list_vector_files
from rsclass.reference import columns
from rsclass.reference.classes import encode_feature_labels, infer_class_field, resolve_ditto_marks
from rsclass.reference.geometry_cells import WGS84, parse_geometry
from rsclass.reference.vector import (
    VectorReference,
    convert_to_pixel_indices,
    create_vector_reference,
    is_inside_grid,
)
from rsclass.util.paths import StrPath

log = logging.getLogger("rsclass")


def read_table_reference(
    path: StrPath, grid: Grid, class_field: str | None, crs: str | None
) -> VectorReference:
    """Read points from two columns of coordinates, or any geometries from one column."""
    table = read_table(path, expected_columns=columns.HEADER_COLUMNS)
    axes = columns.find_axis_columns(table, prefers_planar=bool(crs))
    if columns.has_polygon_column(table):
        axes = None
    position_columns = list(axes[:2]) if axes else [columns.require_geometry_column(table)]
    coordinate_columns = columns.list_coordinate_columns(table)
    attributes = {
        name: np.array(table.get_texts(column), object)
        for column, name in enumerate(table.header)
        if column not in coordinate_columns
    }
    class_column = table.require_column(class_field or infer_class_field(path, attributes))
    class_field = table.header[class_column]
    attributes[class_field] = np.array(resolve_ditto_marks(table.get_texts(class_column)), object)

    table, has_position = _remove_rows_without_position(table, position_columns)
    attributes = {name: cells[has_position] for name, cells in attributes.items()}
    empty_count = int((~has_position).sum())
    if axes is None:
        geometries, declared_crs = _parse_geometries(table, position_columns[0], grid, crs)
        xy = shapely.get_coordinates(geometries)
        projector = _create_projector(table, xy, grid, declared_crs or crs)
        features = Features(
            str(path), geometries, declared_crs, attributes, class_field, empty_count
        )
        return create_vector_reference(path, grid, features, projector)

    xy = np.column_stack(
        [columns.parse_axis(table, axes.x, "EW"), columns.parse_axis(table, axes.y, "NS")]
    )
    projector = _create_projector(table, xy, grid, crs or (WGS84 if axes.is_geographic else None))
    class_names, classes = encode_feature_labels(path, attributes[class_field])
    return VectorReference(
        path=path,
        grid=grid,
        files=list_vector_files(path),
        class_names=class_names,
        class_field=class_field,
        points=convert_to_pixel_indices(projector.project_points(xy), grid),
        point_classes=classes,
        attributes=attributes,
        unlabelled_count=int((classes < 0).sum()) + empty_count,
        has_only_points=True,
        accepts_crs=True,
    )


def _remove_rows_without_position(
    table: Table, position_columns: list[int]
) -> tuple[Table, np.ndarray]:
    """Remove the records that a field app saved without a fix. Also return which rows remain."""
    cells = zip(*map(table.get_texts, position_columns))
    has_position = np.array([not all(map(columns.is_missing, row)) for row in cells])
    if has_position.all():
        return table, has_position
    if not has_position.any():
        raise TableError(f"{table.path}: column {table.header[position_columns[0]]!r} is empty.")
    indices = np.flatnonzero(has_position).tolist()
    log.warning(
        f"{table.path}: {len(has_position) - len(indices)} of {len(has_position)} rows have no "
        f"position and are skipped, first line {table.line_numbers[int(has_position.argmin())]}."
    )
    rows, line_numbers = [table.rows[i] for i in indices], [table.line_numbers[i] for i in indices]
    return replace(table, rows=rows, line_numbers=line_numbers), has_position


def _parse_geometries(
    table: Table, column: int, grid: Grid, crs: str | None
) -> tuple[np.ndarray, str | None]:
    """Return the geometries of a column, and the CRS that its cells declare."""
    name, parsed_cells = table.header[column], []
    for row, cell in enumerate(table.get_texts(column)):
        parsed = parse_geometry(cell)
        if parsed is None or not np.isfinite(shapely.get_coordinates(parsed.geometry)).all():
            raise table.make_row_error(
                row,
                f"column {name!r} holds {cell[:40]!r}; expected WKT, GeoJSON or "
                "'latitude, longitude'. Correct it or remove the row.",
            )
        parsed_cells.append(parsed)
    declared = sorted({parsed.crs for parsed in parsed_cells if parsed.crs})
    if len(declared) > 1:
        raise TableError(f"{table.path}: column {name!r} mixes {' and '.join(declared)}.")
    if declared and crs:
        raise OptionError(f"{table.path} declares its own CRS. Omit --crs {crs}.")
    declared_crs = declared[0] if declared else None
    geometries = shapely.force_2d([parsed.geometry for parsed in parsed_cells])
    is_unordered = np.array([parsed.is_unordered for parsed in parsed_cells])
    if is_unordered.any():
        pairs = shapely.get_coordinates(geometries[is_unordered])
        if not _infer_is_x_first(table, name, pairs, grid, declared_crs or crs):
            geometries[is_unordered] = shapely.points(pairs[:, ::-1])
    return geometries, declared_crs


def _infer_is_x_first(
    table: Table, name: str, pairs: np.ndarray, grid: Grid, crs: str | None
) -> bool:
    """Take the axis order from the column's name, or else from which order lies on the map."""
    if (is_x_first := columns.infer_is_x_first(name)) is not None:
        return is_x_first
    x_first_count, y_first_count = (
        is_inside_grid(projector.project_points(xy), grid).sum()
        for xy in (pairs, pairs[:, ::-1])
        for projector in [GeometryProjector(name, crs or _infer_crs(xy, grid), grid)]
    )
    if x_first_count and y_first_count:
        raise TableError(
            f"{table.path}: the axis order of column {name!r} is ambiguous. "
            "Rename it to 'lat lon' or 'lon lat'."
        )
    return bool(x_first_count)


def _infer_crs(xy: np.ndarray, grid: Grid) -> str | None:
    """Return WGS 84 for degrees that miss the map in its own CRS, and otherwise None."""
    if not grid.crs or not (abs(xy) <= (180, 90)).all():
        return None
    positions = GeometryProjector("", None, grid).project_points(xy)
    return None if is_inside_grid(positions, grid).any() else WGS84


def _create_projector(
    table: Table, xy: np.ndarray, grid: Grid, crs: str | None
) -> GeometryProjector:
    source = str(table.path)
    if crs and grid.crs is None:
        raise TableError(f"{source}: the map has no CRS. Use the map's coordinates as x and y.")
    if not crs and (crs := _infer_crs(xy, grid)):
        log.info(f"{source}: x and y are interpreted as longitude and latitude.")
    return GeometryProjector(source, crs, grid)
