"""Read one sheet of an Excel or OpenDocument workbook as rows of text cells."""

import logging
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from rsclass.errors import TableError
from rsclass.io.tables.cells import PROBE_ROW_COUNT, is_ambiguous
from rsclass.io.tables.lines import Line
from rsclass.io.tables.table import contains_column_name
from rsclass.limits import MAX_WORKBOOK_BYTES, MAX_WORKBOOK_CELLS
from rsclass.util.paths import StrPath

log = logging.getLogger("rsclass")

_WORKBOOK_PATH = re.compile(r"(.*\.(?:xls[xmb]?|ods|numbers))(?::([^/\\]+))?", re.IGNORECASE)
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def is_workbook(path: StrPath) -> bool:
    """Test the suffix of a path, which may end in `:sheet`."""
    return bool(_WORKBOOK_PATH.fullmatch(os.fspath(path)))


def split_sheet(path: StrPath) -> tuple[str, str | None]:
    """Split `book.xlsx:sheet` into the file and the sheet. Any other path has no sheet."""
    match = _WORKBOOK_PATH.fullmatch(os.fspath(path))
    return (match[1], match[2]) if match else (os.fspath(path), None)


def read_sheet_lines(path: StrPath, expected_columns: Sequence[str]) -> Iterator[Line]:
    """Return the rows of the requested sheet, or of the only one that has `expected_columns`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    file, requested = split_sheet(path)
    try:
        _validate_size(file)
        with CalamineWorkbook.from_path(file) as workbook:
            names = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if requested or sheet.visible == SheetVisibleEnum.Visible
            ]
            name = _select_sheet(file, workbook, names, requested, expected_columns)
            return _iter_lines(_load_sheet(file, workbook, name))
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise TableError(
            f'{file}: cannot be read as a workbook ({cause}). Save it as .xlsx or "CSV UTF-8".'
        ) from None


def _load_sheet(file: str, workbook: Any, name: str) -> Any:
    has_merged_cells = not file.lower().endswith(".ods")  # calamine cannot list those of ODS
    return workbook.get_sheet_by_name(name, load_merged_cells=has_merged_cells)


def _validate_size(file: str) -> None:
    """Check the limits before parsing, which allocates every cell of a sheet's used range."""
    byte_count, cell_count = os.path.getsize(file), 0
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            members = [item for item in archive.infolist() if "/media/" not in item.filename]
            byte_count = sum(member.file_size for member in members)
            for member in (item for item in members if "worksheets/" in item.filename):
                with archive.open(member) as stream:
                    if match := _DIMENSION.search(stream.read(4096)):
                        characters = enumerate(reversed(match[1]))
                        width = sum((code - ord("@")) * 26**power for power, code in characters)
                        cell_count = max(cell_count, width * int(match[2]))
    if byte_count > MAX_WORKBOOK_BYTES or cell_count > MAX_WORKBOOK_CELLS:
        raise TableError(
            f"{file}: a workbook may have at most {MAX_WORKBOOK_BYTES >> 20} MB uncompressed, and "
            f'{MAX_WORKBOOK_CELLS:,} cells in a sheet\'s used range. Save it as "CSV UTF-8".'
        )


def _select_sheet(
    file: str,
    workbook: Any,
    names: list[str],
    requested: str | None,
    expected_columns: Sequence[str],
) -> str:
    if requested:
        matches = [name for name in names if name.casefold() == requested.casefold()]
    elif len(names) == 1:
        matches = names
    else:
        probes = {
            name: lines
            for name in names
            if (
                lines := list(
                    islice(_iter_lines(_load_sheet(file, workbook, name)), PROBE_ROW_COUNT)
                )
            )
        }
        # A header has rows below it, and several columns.
        tables = [name for name, lines in probes.items() if any(any(c[1:]) for _, c in lines[1:])]
        matches = [
            name
            for name in tables
            if any(contains_column_name(cells, expected_columns) for _, cells in probes[name])
        ]
        matches = matches or tables or list(probes)
    if len(matches) != 1:
        example = next(iter(matches or names), "Sheet1")
        raise TableError(
            f"{file}: its sheets are {', '.join(names)}. Choose one, as in {file}:{example}."
        )
    if len(names) > 1 and not requested:
        log.info(f"{file}: the table is read from the sheet {matches[0]!r}.")
    return matches[0]


def _iter_lines(sheet: Any) -> Iterator[Line]:
    """Yield the non-empty rows. A merged cell has its value in each of its rows."""
    if sheet.start is None:
        return
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        # The first row of a merged header or title is not repeated as a row of its own.
        for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
            if any(value != "" for value in row):
                row[left] = rows[top][left]
    for number, row in enumerate(rows, 1):
        cells = list(map(_format_cell, row[sheet.start[1] :]))
        if any(cells):
            yield number, cells


def _format_cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value).replace("\0", "").strip()
    text = repr(value).removesuffix(".0")
    return f"{text}0" if is_ambiguous(text) else text  # 1.125 could be parsed as 1125
