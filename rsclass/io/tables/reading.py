"""Read a delimited text file or a workbook as a Table."""

import logging
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from rsclass.errors import TableError
from rsclass.io.tables.cells import PROBE_ROW_COUNT
from rsclass.io.tables.header import has_header
from rsclass.io.tables.layout import find_table_start, pad_row, remove_footer
from rsclass.io.tables.lines import Line, get_modal_width, make_size_error, read_lines
from rsclass.io.tables.rows import PackedRows
from rsclass.io.tables.table import Table, contains_column_name
from rsclass.io.tables.workbooks import is_workbook, read_sheet_lines
from rsclass.limits import MAX_TABLE_CELLS, MAX_TABLE_ROWS
from rsclass.util.paths import StrPath

log = logging.getLogger("rsclass")


def read_table(
    path: StrPath,
    header: bool | None = None,
    expected_columns: Sequence[str] = (),
    decimal: str | None = None,
) -> Table:
    """Read a table as spreadsheets save it and people type it.

    `header` overrides header detection. A row that contains one of `expected_columns` is the
    header, and the rows above it are skipped. `decimal` is as in `Table`.
    """
    path = Path(path)
    all_lines, separator = (
        (read_sheet_lines(path, expected_columns), ",") if is_workbook(path) else read_lines(path)
    )
    remaining = iter(all_lines)
    lines = list(islice(remaining, 2 * PROBE_ROW_COUNT))
    if not lines:
        raise TableError(f"{path}: the file has no rows.")
    start_index = find_table_start(lines[:PROBE_ROW_COUNT], expected_columns)
    if header is None:
        header = contains_column_name(lines[start_index][1], expected_columns) or has_header(
            path, lines, start_index
        )
    width = (
        len(lines[start_index][1])
        if header
        else get_modal_width(lines[start_index : start_index + PROBE_ROW_COUNT])
    )
    names = lines[start_index][1] if header else [""] * width
    if start_index:
        log.info(f"{path}: the table starts at line {lines[start_index][0]}.")
    body = remove_footer(path, chain(lines[start_index + header :], remaining), width)
    rows, line_numbers = _pack_rows(path, body, width)
    while not names[-1] and not any(rows.iter_column(len(names) - 1)):
        names = names[:-1]  # an empty column from trailing separators
        rows.remove_last_column()
    has_unnamed_first_column = header and not names[0]
    names = [name or str(number) for number, name in enumerate(names, 1)]
    return Table(path, names, rows, line_numbers, separator, decimal, has_unnamed_first_column)


def _pack_rows(path: Path, body: Iterable[Line], width: int) -> tuple[PackedRows, Sequence[int]]:
    """Return the rows, padded to `width` cells, and their line numbers."""
    line_numbers = array("q")
    max_row_count = min(MAX_TABLE_ROWS, MAX_TABLE_CELLS // width)

    def iter_rows() -> Iterator[list[str]]:
        for number, cells in islice(body, max_row_count + 1):
            line_numbers.append(number)
            yield cells if len(cells) == width else pad_row(path, number, cells, width)

    rows = PackedRows(iter_rows(), width)
    if len(rows) > max_row_count:
        raise make_size_error(path)
    if not rows:
        raise TableError(f"{path}: there are no rows below the header.")
    return rows, line_numbers
