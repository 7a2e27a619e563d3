"""Locate the header and body of a table between titles, totals and remarks."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from rsclass.errors import TableError
from rsclass.io.tables.cells import PROBE_ROW_COUNT, is_mostly_numeric, is_number
from rsclass.io.tables.lines import Line, get_modal_width
from rsclass.io.tables.table import contains_column_name

log = logging.getLogger("rsclass")

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def find_table_start(lines: Sequence[Line], expected_columns: Sequence[str]) -> int:
    """Return the index of the table's first line, below any titles."""
    max_filled_count = max(_count_filled_cells(cells) for _, cells in lines)
    for index, (_, cells) in enumerate(lines):
        if contains_column_name(cells, expected_columns) and _count_filled_cells(cells) >= min(
            2, max_filled_count
        ):
            return index
    modal_width = get_modal_width([(n, list(filter(None, cells))) for n, cells in lines])
    for index, (_, cells) in enumerate(lines[:-1]):
        below = lines[index + 1][1]
        is_sparse = _count_filled_cells(cells) * 2 <= modal_width and (
            len(cells) < modal_width or not cells[modal_width - 1]
        )
        is_above_header = _count_filled_cells(cells) < _count_filled_cells(below) and not any(
            map(is_number, below)
        )
        is_above_header &= (
            any(map(is_number, lines[-1][1])) and _count_filled_cells(below) >= modal_width
        )
        if is_mostly_numeric(cells) or not (is_sparse or is_above_header):
            return index
    return len(lines) - 1


def remove_footer(path: Path, body: Iterable[Line], width: int) -> Iterator[Line]:
    """Yield the rows above any trailing totals and single-cell remarks."""
    remaining = iter(body)
    yield from islice(remaining, 1)
    footer: list[Line] = []
    for line in remaining:
        if _is_footer(line[1], width) and len(footer) < PROBE_ROW_COUNT:
            footer.append(line)
            continue
        if footer:
            yield from footer
            footer.clear()
        yield line
    for number, cells in footer:
        label = next(filter(None, cells))
        log.info(f"{path}: line {number} ({label[:40]!r}) is a footer, and is skipped.")


def _is_footer(cells: list[str], width: int) -> bool:
    if width > 2 and not any(cells[1:]):
        return len(cells[0].split()) > 2
    index = 0 if cells[0] else next(i for i, cell in enumerate(cells) if cell)
    return bool(_TOTAL.fullmatch(cells[index])) and is_mostly_numeric(cells[index + 1 :])


def pad_row(path: Path, number: int, cells: list[str], width: int) -> list[str]:
    """Pad or trim a row to `width` cells. Reject it if that would remove a value."""
    if any(cells[width:]):
        raise TableError(
            f"{path}, line {number}: {len(cells)} cells, but the table has {width} columns. "
            "Put quotes around cells that contain the separator."
        )
    return (cells + [""] * width)[:width]


def _count_filled_cells(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))
