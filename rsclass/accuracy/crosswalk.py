"""Read the table of --match, which pairs map classes with reference classes."""

import logging
from collections.abc import Mapping, Sequence

from rsclass.errors import TableError
from rsclass.io.tables import read_table
from rsclass.landcover.edit import strip_class_number
from rsclass.util.paths import StrPath
from rsclass.util.text import normalise_name

log = logging.getLogger("rsclass")

_MAP_COLUMNS = ("map", "map_class", "map_name", "map_value", "from", "name", "value")
_REFERENCE_COLUMNS = ("reference", "reference_class", "reference_name", "ref", "to")


def read_crosswalk(
    path: StrPath, map_names: Mapping[int, str], reference_names: Sequence[str]
) -> list[tuple[int, int | None]]:
    """Return (map value, reference class index) pairs. The index is None for "no counterpart"."""
    table = read_table(path, expected_columns=(*_MAP_COLUMNS, *_REFERENCE_COLUMNS))
    map_cells = table.get_texts(table.require_column(*_MAP_COLUMNS))
    reference_cells = table.get_texts(table.require_column(*_REFERENCE_COLUMNS))
    indices_by_name = {normalise_name(name): index for index, name in enumerate(reference_names)}
    pairs: list[tuple[int, int | None]] = []
    errors = []
    for row, (map_cell, reference_cell) in enumerate(zip(map_cells, reference_cells)):
        values = _find_map_values(map_cell, map_names)
        key = normalise_name(reference_cell)
        index = indices_by_name.get(key, indices_by_name.get(key.removesuffix(".0")))
        if not values:
            errors.append((row, map_cell, "map", list(map_names.values())))
        elif key and index is None:
            errors.append((row, reference_cell, "reference", list(reference_names)))
        pairs += [(value, index) for value in values]
    messages = [
        table.make_row_error(
            row, f"{cell!r} is not a class of the {side}; expected one of: {', '.join(names)}."
        )
        for row, cell, side, names in errors
    ]
    if len(errors) == len(map_cells):
        raise messages[0] if messages else TableError(f"{path}: it has no rows.")
    # One crosswalk may serve several maps, so a class that is absent here is not an error.
    for message in messages:
        log.warning(str(message))
    return pairs


def _find_map_values(cell: str, map_names: Mapping[int, str]) -> list[int]:
    """Look `cell` up as a full name, then as a name without its number, then as a value."""
    key = normalise_name(cell)
    return (
        [value for value, name in map_names.items() if normalise_name(name) == key]
        or [v for v, name in map_names.items() if normalise_name(strip_class_number(name)) == key]
        or [value for value in map_names if key in (f"{value}", f"{value}.0")]
    )
