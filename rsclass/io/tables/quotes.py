"""Handle quotation marks that were typed as ditto marks, and so do not enclose a cell."""

import re
from collections.abc import Sequence

from rsclass.io.tables.cells import is_number


def has_only_ditto_quotes(content: bytes, separator: str) -> bool:
    """Test whether the file has quotation marks, each of which is a whole cell."""
    if b'"' not in content:
        return False
    boundary = re.escape(separator).encode() + rb"\r\n"
    return not re.search(rb'"(?:(?<=[^ %b]")| *[^ %b])' % (boundary, boundary), content)


def contains_quoted_rows(cells: Sequence[str], separator: str) -> bool:
    """Test whether a cell of several lines consists of rows, between two stray quotation marks."""
    for cell in cells:
        _, *later_lines = (line.split(separator) for line in cell.splitlines() or [""])
        has_row_width = cell.count(separator) == len(later_lines) * (len(cells) - 1)
        for parts in later_lines:
            has_numbers = sum(is_number(part.strip()) for part in parts) > 1
            if has_numbers and (has_row_width or len(parts) == len(cells)):
                return True
    return False
