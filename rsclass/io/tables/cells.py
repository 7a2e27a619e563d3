"""Parse numbers with either decimal mark and with thousands separators."""

import math
import re
from collections.abc import Iterable, Sequence

PROBE_ROW_COUNT = 200  # rows from which a table's format is inferred

_MISSING = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"})
_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"[+\-−]?(([1-9]\d{{0,2}}([{group}'’\s]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][+\-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_AMBIGUOUS_NUMBER = re.compile(r"[+\-−]?[1-9]\d{0,2}([.,])\d{3}")
_TO_NATIVE_FORMAT = {
    mark: str.maketrans(f"{mark}−", ".-", f"{group}'’") for mark, group in (".,", ",.")
}


def parse_candidates(cell: str) -> dict[str, float]:
    """Return the cell's value under each decimal mark with which it is a valid number."""
    cell = _normalise_sign(cell)
    return {
        mark: float("".join(cell.translate(_TO_NATIVE_FORMAT[mark]).split()))
        for mark, pattern in _NUMBER_PATTERNS.items()
        if pattern.fullmatch(cell)
    }


def _normalise_sign(cell: str) -> str:
    """Rewrite the negative numbers of accounting formats, (3.5) and 3.5-, as -3.5."""
    if cell.endswith(")") and cell.startswith("("):
        return f"-{cell[1:-1]}"
    return f"-{cell[:-1]}" if cell.endswith("-") else cell


def is_number(cell: str) -> bool:
    cell = _normalise_sign(cell)
    return any(pattern.fullmatch(cell) for pattern in _NUMBER_PATTERNS.values())


def is_text(cell: str) -> bool:
    return cell.casefold() not in _MISSING and not is_number(cell)


def is_mostly_numeric(cells: Iterable[str]) -> bool:
    return sum(is_number(cell) - is_text(cell) for cell in cells) > 0


def parse_native_floats(cells: list[str]) -> list[float] | None:
    """Parse cells with `float`, as a fast path. Return None if any is not a finite number."""
    try:
        values = list(map(float, cells))
    except ValueError:
        return None
    return values if all(map(math.isfinite, values)) and "_" not in "".join(cells) else None


def infer_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the marks that some cell requires: 1,5 requires the comma, and 1,500 is ambiguous."""
    matching_marks = (
        [mark for mark in _NUMBER_PATTERNS if _NUMBER_PATTERNS[mark].fullmatch(cell)]
        for cell in map(_normalise_sign, cells)
    )
    return {marks[0] for marks in matching_marks if len(marks) == 1}


def find_thousands_separator(cells: Sequence[str]) -> str | None:
    """Return the mark of a column such as 1.500, 850, 12.000, or None for any other column.

    No number format writes trailing zeros after a decimal mark in some cells and omits them in
    others, so the mark is probably a thousands separator.
    """
    marked_cells = [cell for cell in cells if "." in cell or "," in cell]
    if not marked_cells or not all(map(is_ambiguous, marked_cells)):
        return None
    integers = [cell.lstrip("+-−") for cell in cells if cell.lstrip("+-−").isdecimal()]
    marks = {cell[-4] for cell in marked_cells}
    has_trailing_zeros = any(cell.endswith("0") for cell in marked_cells)
    is_grouped = has_trailing_zeros and 0 < max(map(len, integers), default=0) <= 3
    return marks.pop() if is_grouped and len(marks) == 1 else None


def is_ambiguous(cell: str) -> bool:
    """Test whether the cell's mark could be a decimal mark or a thousands separator."""
    return bool(_AMBIGUOUS_NUMBER.fullmatch(cell))
