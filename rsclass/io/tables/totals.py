"""Remove the rows of a table that summarise its other rows."""

import contextlib
import logging
import re
from array import array
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from rsclass.errors import TableError
from rsclass.io.tables.cells import is_number, is_text, parse_candidates
from rsclass.io.tables.rows import PackedRows
from rsclass.io.tables.table import Table

log = logging.getLogger("rsclass")

_SUM_LABEL = re.compile(
    r"\b((sub-?)?total(s|e|es|t)?|totaal|sum(me|ma|a)?|somme|gesamt|итого|всего|合计|合計)\b",
    re.IGNORECASE,
)
_STATISTICS: dict[str, Callable[[np.ndarray], Any]] = {
    "mean": np.mean,
    "average": np.mean,
    "avg": np.mean,
    "median": np.median,
    "min": np.min,
    "minimum": np.min,
    "max": np.max,
    "maximum": np.max,
}
_MAX_CHECKED_COLUMNS = 8
_MAX_LABELLED_ROWS = 1000  # a more frequent label is a category
_MIN_UNLABELLED_ROWS = 5  # fewer rows can add up to the next by chance


def remove_summary_rows(table: Table) -> Table:
    """Remove totals, subtotals and means. Their values must agree with the other rows.

    A label alone is no proof, since "total" or "average" may be the name of a class.
    """
    columns = [column for column in range(len(table.header)) if table.is_numeric(column)]
    labels = _find_labels(table, set(range(len(table.header))).difference(columns))
    if not columns or len(table.rows) < 3:
        return table
    is_data = np.ones(len(table.rows), bool)
    is_data[list(labels)] = False
    last_row = len(table.rows) - 1
    if last_row not in labels and _may_be_total(table, columns):
        labels[last_row], is_data[last_row] = "", False
    if not labels or is_data.sum() < 2:
        return table

    values = {c: _parse_leniently(table, c) for c in columns[-_MAX_CHECKED_COLUMNS:]}
    is_retained, group_start = np.ones(len(table.rows), bool), 0
    for row, label in sorted(labels.items()):
        groups = slice(None), slice(group_start, row)
        if any(_is_summary(table, row, label, values, is_data, group) for group in groups):
            log.info(f"{table.path}: line {table.line_numbers[row]} is a summary, and is skipped.")
            is_retained[row] = False
        group_start = row + 1
    if is_retained.all():
        return table
    rows = PackedRows(compress(table.rows, is_retained), len(table.header))
    return replace(
        table, rows=rows, line_numbers=array("q", compress(table.line_numbers, is_retained))
    )


def _find_labels(table: Table, text_columns: set[int]) -> dict[int, str]:
    """Return the summary label of each row that has one. The first column may always hold one."""
    labels: dict[int, str] = {}
    for column in sorted(text_columns | {0})[:_MAX_CHECKED_COLUMNS]:
        matches = {
            row: cell.casefold().rstrip(":.")
            for row, cell in enumerate(table.get_texts(column))
            if not cell.replace(".", "").isdecimal()
            and (cell.casefold().rstrip(":.") in _STATISTICS or _SUM_LABEL.search(cell))
        }
        if len(matches) <= _MAX_LABELLED_ROWS:
            labels |= matches
    return labels


def _may_be_total(table: Table, columns: list[int]) -> bool:
    """Test whether the last row exceeds the first ones, which avoids a second parse."""
    rows = [*table.rows[: min(len(table.rows) - 1, 50)], table.rows[-1]]
    for column in columns[-2:]:
        *values, last = (abs(_parse_number(table, row[column])) for row in rows)
        if not any(value >= last for value in values):
            return True
    return False


def _is_summary(
    table: Table,
    row: int,
    label: str,
    values: dict[int, np.ndarray],
    is_data: np.ndarray,
    group: slice,
) -> bool:
    """Test whether `row` holds the statistic that `label` names, of the data rows in `group`."""
    cells, data_count = table.rows[row], is_data[group].sum()
    filled_columns = [column for column in values if is_number(cells[column])]
    match_count = 0
    for column in filled_columns:
        data = values[column][group][is_data[group]]
        if len(data := data[np.isfinite(data)]):
            expected = _STATISTICS.get(label, np.sum)(data)
            # Each term may have been rounded to the precision of the result.
            decimals = re.search(r"[.,](\d+)$", cells[column])
            step = 10.0 ** -len(decimals[1]) if decimals else float(label in _STATISTICS)
            tolerance = step * (0.5 if label in _STATISTICS else len(data) ** 0.5 / 2)
            is_match = abs(values[column][row] - expected) <= tolerance + 1e-9 * abs(expected)
            match_count += bool(is_match and (expected or label))
    if label:
        return match_count * 2 >= len(filled_columns) > 0
    has_caption = not all(cells) or any(map(is_text, cells))
    min_match_count = max(len(filled_columns) * 3 // 4, 1 if not all(cells) else 2)
    min_row_count = _MIN_UNLABELLED_ROWS - has_caption
    return match_count >= min_match_count and data_count >= min_row_count


def _parse_leniently(table: Table, column: int) -> np.ndarray:
    """Parse a column, with NaN for the cells that are not numbers."""
    with contextlib.suppress(TableError):
        return np.array(table.parse_numbers(column))
    return np.array([_parse_number(table, cell) for cell in table.get_texts(column)])


def _parse_number(table: Table, cell: str) -> float:
    candidates = parse_candidates(cell)
    fallback = next(iter(candidates.values()), np.nan)
    return candidates.get("," if table.has_decimal_commas else ".", fallback)
