"""Decide whether the first row of a table holds column names, which may be numbers."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from rsclass.errors import TableError
from rsclass.io.tables.cells import (
    PROBE_ROW_COUNT,
    is_mostly_numeric,
    is_number,
    is_text,
    parse_candidates,
)
from rsclass.io.tables.lines import Line

_COLUMN_TITLE = re.compile(
    r"(sample|probe|muestra|échantillon|spectrum|id|name|class|label|cover|site|plot|station|point|type|species|country"
    r"|region|city|date|year|wavelength|band)s?([\s_]?(id|name|no\.?)|\s?\(.*\))?",
    re.IGNORECASE,
)
_MIN_ROW_COUNT = 5  # below the first row, for its values to be called unusual


def has_header(path: Path, lines: Sequence[Line], start_index: int) -> bool:
    """Detect a header. Raise TableError if a row of numbers could be either a header or data."""
    number, first = lines[start_index]
    below = [cells for _, cells in lines[start_index + 1 : start_index + PROBE_ROW_COUNT]]
    columns = [[row[i] if i < len(row) else "" for row in below] for i in range(len(first))]
    numeric = [(cell, column) for cell, column in zip(first, columns) if is_mostly_numeric(column)]
    if not any(map(is_number, first)) or any(is_text(cell) for cell, _ in numeric):
        return True
    if start_index and len(first) == 2 and all(cell.lstrip("-").isdigit() for cell in first):
        raise TableError(
            f"{path}, line {number}: this could be two columns, or one with decimal commas. "
            "Name every column in the header, or use decimal points."
        )
    numeric = [(cell, column) for cell, column in numeric if is_number(cell)]
    titles = [cell for cell, column in zip(first, columns) if _is_title(cell, column)]
    is_axis = _is_axis(numeric)
    if any(map(_COLUMN_TITLE.fullmatch, titles)) or (titles and is_axis):
        return True
    if is_axis or (titles and _is_increasing([_parse_number(cell) for cell, _ in numeric])):
        raise TableError(
            f"{path}, line {number}: this could be a header of numbers, or data. "
            "Specify --header or --no-header."
        )
    return False


def _is_title(cell: str, column: Sequence[str]) -> bool:
    """Detect a cell that is unlike its column: blank, a common title, or a word above codes."""
    if not column or cell in column or is_number(cell):
        return False
    if not cell:
        return all(column)
    has_digits = [any(map(str.isdecimal, text)) for text in (cell, *column)]
    is_above_codes = not has_digits[0] and all(has_digits[1:])
    return is_above_codes or bool(_COLUMN_TITLE.fullmatch(cell))


def _is_axis(numeric: Sequence[tuple[str, Sequence[str]]]) -> bool:
    """Detect increasing values, such as wavelengths or years, that are unlike the rows below."""
    labels = [_parse_number(cell) for cell, _ in numeric]
    rows = [row for row in zip(*(column for _, column in numeric)) if all(map(is_number, row))]
    if not _is_increasing(labels) or len(rows) < _MIN_ROW_COUNT:
        return False
    values = [list(map(_parse_number, row)) for row in rows]
    if all(map(_is_outlier, labels, zip(*values))):
        return True
    if len(labels) < 3:
        return False
    if _is_evenly_spaced(labels) and not any(map(_is_evenly_spaced, values)):
        return True
    integer_count = sum(cell.isdecimal() for row in rows for cell in row)
    is_above_fractions = integer_count * 10 < len(rows) * len(labels)
    if is_above_fractions and all(cell.isdecimal() for cell, _ in numeric):
        return True
    return len(labels) > 3 and sum(map(_is_increasing, values)) * 4 < len(values)


def _is_outlier(value: float, column: Sequence[float]) -> bool:
    """Test whether `value` is outside the column's range by its width, or by a factor of 100."""
    low, high = min(column), max(column)
    return not 2 * low - high <= value <= 2 * high - low or 0 < 100 * value < low


def _is_evenly_spaced(values: Sequence[float]) -> bool:
    return len({round(second - first, 9) for first, second in pairwise(values)}) == 1


def _is_increasing(values: Sequence[float]) -> bool:
    return len(values) > 1 and all(first < second for first, second in pairwise(values))


def _parse_number(cell: str) -> float:
    return next(iter(parse_candidates(cell).values()))
