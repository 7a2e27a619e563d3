"""Escape text that a spreadsheet would evaluate as a formula."""

import re
from functools import lru_cache

# Matches text that starts with a formula character, unless it is a signed number.
_FORMULA = re.compile(r"(?![+\-]\d[\d.,]*([eE][+\-]?\d+)?\Z)'*\s*[=+\-@]")


@lru_cache(256)  # a batch writes the same class names for every scene
def escape_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:].strip() if cell[:1] == "'" and _FORMULA.match(cell) else cell
