"""A parsed table, with column lookup by name and number parsing."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from pathlib import Path

from rsclass.errors import TableError
from rsclass.io.tables.cells import (
    PROBE_ROW_COUNT,
    find_thousands_separator,
    infer_decimal_marks,
    is_ambiguous,
    is_mostly_numeric,
    parse_candidates,
    parse_native_floats,
)
from rsclass.io.tables.rows import PackedRows

DECIMAL_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Table:
    """Trimmed cells in rows of one width. Without a header the columns are named 1, 2, ...

    `decimal` is --decimal: "point", "comma", or "auto", which rejects a column such as 1.500, 2.250
    between semicolons. None reads that column as decimals, which suits coordinates.
    """

    path: Path
    header: list[str]
    rows: Sequence[Sequence[str]]
    line_numbers: Sequence[int]
    separator: str
    decimal: str | None = None
    has_unnamed_first_column: bool = False  # in a header that names other columns

    def find_column(self, *names: str) -> int | None:
        """Return the index of the first of `names`, ignoring case, spaces and a "(unit)" suffix."""
        for normalise, name in product((_normalise_name, _normalise_without_unit), names):
            matches = [
                i
                for i, title in enumerate(self.header)
                if normalise(title) == _normalise_name(name)
            ]
            if len(matches) > 1:
                raise TableError(f"{self.path}: two columns are named {name!r}. Rename one.")
            if matches:
                return matches[0]
        return None

    def require_column(self, *names: str) -> int:
        """Return the index as `find_column` does, or raise TableError."""
        if (index := self.find_column(*names)) is None:
            raise TableError(
                f"{self.path}: there is no column {' or '.join(map(repr, names))}. "
                f"The columns are {', '.join(map(repr, self.header[:40]))}."
            )
        return index

    def get_texts(self, column: int) -> list[str]:
        if isinstance(self.rows, PackedRows):
            return list(self.rows.iter_column(column))
        return [row[column] for row in self.rows]

    def is_numeric(self, column: int) -> bool:
        """Test whether numbers outnumber text cells, which `parse_numbers` then rejects."""
        return is_mostly_numeric(self.get_texts(column)[:: 1 + len(self.rows) // 1000])

    def parse_numbers(self, column: int) -> list[float]:
        """Parse the column as finite numbers, with a decimal point or a decimal comma."""
        cells = self.get_texts(column)
        mark = self._select_decimal_mark(cells)
        if mark == "." and (values := parse_native_floats(cells)) is not None:
            return values
        return [self._parse_cell(row, column, cell, mark) for row, cell in enumerate(cells)]

    def make_row_error(self, row: int, message: str) -> TableError:
        """Build an error that names the file and the line of `rows[row]`."""
        return TableError(f"{self.path}, line {self.line_numbers[row]}: {message}")

    @property
    def has_decimal_commas(self) -> bool:
        return self._decimal_marks == {","}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        if self.decimal in DECIMAL_MARKS:
            return {DECIMAL_MARKS[self.decimal]}
        rows = list(islice(self.rows, PROBE_ROW_COUNT))
        marks = infer_decimal_marks(cell for row in rows for cell in row)
        # Semicolons go with decimal commas, and commas with decimal points.
        expected_separator = {";": ".", ",": ","}.get(self.separator, "")
        if not marks and expected_separator in map(find_thousands_separator, zip(*rows)):
            return {"," if expected_separator == "." else "."}
        return marks

    def _select_decimal_mark(self, cells: list[str]) -> str | None:
        """Return the decimal mark of a column, or None if it is ambiguous."""
        if self.decimal in DECIMAL_MARKS:
            return DECIMAL_MARKS[self.decimal]
        marks = infer_decimal_marks(cells[:PROBE_ROW_COUNT]) or self._decimal_marks
        text = "".join(cells)
        if "," not in text and (marks == {"."} or "." not in text):
            return "."
        marks = infer_decimal_marks(set(cells)) or self._decimal_marks
        if marks:
            return min(marks) if len(marks) == 1 else None
        mark = next((cell[-4] for cell in cells if is_ambiguous(cell)), ".")
        if self.separator == ",":
            return "." if mark == "." else None
        if find_thousands_separator(cells):
            return None
        if self.separator == ";":
            return None if mark == "." and self.decimal == "auto" else mark
        return "." if mark == "." else None

    def _parse_cell(self, row: int, column: int, cell: str, mark: str | None) -> float:
        name, candidates = self.header[column], parse_candidates(cell)
        if self.decimal in DECIMAL_MARKS and candidates and mark not in candidates:
            raise self.make_row_error(
                row, f"{cell!r} in column {name!r} contradicts --decimal {self.decimal}."
            )
        if not candidates or not all(map(math.isfinite, candidates.values())):
            cause = f"holds {cell[:40]!r}, not a number" if cell else "is empty"
            raise self.make_row_error(
                row, f"column {name!r} {cause}. Correct it or remove the row."
            )
        if len(set(candidates.values())) == 1:
            return candidates.popitem()[1]
        if mark:
            return candidates[mark]
        remedy = (
            "Specify --decimal point or --decimal comma."
            if self.decimal
            else "Save the numbers with a decimal point and no thousands separator."
        )
        raise self.make_row_error(
            row,
            f"{cell!r} in column {name!r} could be {candidates['.']:g} or {candidates[',']:g}. "
            f"{remedy}",
        )


def _normalise_name(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()


def _normalise_without_unit(title: str) -> str:
    return re.sub(r"(\([^()]*\)|\[[^\[\]]*\]|°)$", "", _normalise_name(title))


def contains_column_name(cells: Sequence[str], names: Sequence[str]) -> bool:
    return not set(map(_normalise_name, names)).isdisjoint(map(_normalise_without_unit, cells))
