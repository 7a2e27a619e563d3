"""Split a delimited text file into rows of cells."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

from rsclass.errors import TableError
from rsclass.io.tables.cells import (
    PROBE_ROW_COUNT,
    is_mostly_numeric,
)
from rsclass.io.tables.formulas import unescape_formula
from rsclass.io.tables.quotes import contains_quoted_rows, has_only_ditto_quotes
from rsclass.limits import MAX_TABLE_BYTES, MAX_TABLE_CELLS, MAX_TABLE_LINE_LENGTH, MAX_TABLE_ROWS

_SEPARATORS = "\t;|,"  # the comma last, because it may be a decimal mark
_PROBE_LENGTH = 1 << 20
_ENCODING_MESSAGE = 'this is not UTF-8 text. Save it as "CSV UTF-8".'

Line = tuple[int, list[str]]  # 1-based line number, and cells


def read_lines(path: Path) -> tuple[Iterable[Line], str]:
    """Return the rows, which are parsed on demand, and the separator between their cells."""
    content = _read_content(path)
    with _translate_parse_errors(path):
        start = _open_text(content).read(_PROBE_LENGTH)
    declared = re.match(r'"?sep=(.)"?[,;\t]*\r?\n', start, re.IGNORECASE)
    separator = declared[1] if declared else _detect_separator(start)
    # Parsing takes too long to reject a large table quickly. Titles and blank rows get a margin.
    row_count, separator_count = content.count(b"\n"), content.count(separator.encode())
    is_count_exact = separator != " " and b'"' not in content
    if is_count_exact and (
        row_count > 2 * MAX_TABLE_ROWS or separator_count + row_count > 1.1 * MAX_TABLE_CELLS
    ):
        raise make_size_error(path)
    return _parse_lines(path, content, separator, bool(declared)), separator


def make_size_error(path: Path) -> TableError:
    return TableError(
        f"{path}: a table may have at most {MAX_TABLE_ROWS:,} rows, {MAX_TABLE_CELLS:,} cells "
        f"and {MAX_TABLE_BYTES >> 20} MB."
    )


def _read_content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise TableError(f"{path}: cannot be read ({error.strerror}).") from None
    if len(content) > MAX_TABLE_BYTES:
        raise make_size_error(path)
    if b"\0" in content:
        raise TableError(f"{path}: {_ENCODING_MESSAGE}")
    return content


def _open_text(content: bytes) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")


@contextlib.contextmanager
def _translate_parse_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise TableError(f"{path}: {_ENCODING_MESSAGE}") from None
    except (csv.Error, ValueError) as error:
        raise TableError(f"{path}: not a table ({error}). Look for an unclosed quote.") from None


def _iterate_lines(
    text_lines: Iterable[str], separator: str, has_escapes: bool, has_quoting: bool = True
) -> Iterator[Line]:
    """Yield the rows that are neither empty nor comments."""
    quote = '"' if has_quoting else None
    reader = csv.reader(text_lines, delimiter=separator, skipinitialspace=True, quotechar=quote)
    number = 1
    for row in reader:
        if reader.line_num > number and contains_quoted_rows(row, separator):
            raise csv.Error(f"line {number}: a quote is never closed in its row")
        cells = list(map(str.strip, row))
        if any(cells) and not (cells[0].startswith("# ") and not any(cells[1:])):
            yield number, list(map(unescape_formula, cells)) if has_escapes else cells
        number = reader.line_num + 1


def _parse_lines(path: Path, content: bytes, separator: str, skips_first: bool) -> Iterator[Line]:
    def iter_text_lines() -> Iterator[str]:
        file = _open_text(content)
        if skips_first:
            file.readline()
            yield "\n"
        while text := file.readline(MAX_TABLE_LINE_LENGTH + 1):
            if len(text) > MAX_TABLE_LINE_LENGTH:
                raise TableError(
                    f"{path}: a line may have at most {MAX_TABLE_LINE_LENGTH:,} characters."
                )
            yield text

    line: Line = (0, [])
    has_quoting = not has_only_ditto_quotes(content, separator)
    with _translate_parse_errors(path):
        for line in _iterate_lines(iter_text_lines(), separator, b"'" in content, has_quoting):
            yield line
    if content.count(b'"') % 2 and any("\n" in cell for cell in line[1]):
        raise TableError(f"{path}, line {line[0]}: a quote is never closed. Close it.")


def _detect_separator(text: str) -> str:
    """Select the separator that splits the largest fraction of rows to the same width.

    A space separates only numbers. `csv.Sniffer` is not used, since it fails on `1,5;2,5`.
    """

    def score_separator(separator: str) -> float:
        lines: list[Line] = []
        with contextlib.suppress(csv.Error):  # reported when the file is parsed
            rows = _iterate_lines(io.StringIO(text, newline=""), separator, False)
            lines.extend(islice(rows, PROBE_ROW_COUNT))
        if separator == " " and lines and not is_mostly_numeric(lines[-1][1]):
            return 0
        width = get_modal_width(lines)
        return sum(len(cells) == width > 1 for _, cells in lines) / max(1, len(lines))

    scores = {separator: score_separator(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if scores[best]:
        return best
    return " " if score_separator(" ") > 0.5 else ","


def get_modal_width(lines: Sequence[Line]) -> int:
    counts = Counter(len(cells) for _, cells in lines)
    return max(counts, key=lambda width: (counts[width], width), default=0)
