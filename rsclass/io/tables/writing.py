"""Write a table as CSV."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any

from rsclass.io.tables.formulas import escape_formula
from rsclass.util.paths import StrPath


def write_table(
    path: StrPath, header: Sequence[str], rows: Iterable[Sequence[Any]], separator: str = ","
) -> None:
    """Write UTF-8 with a BOM, which Excel needs. Text that looks like a formula stays text."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        file.write("\ufeff")  # the utf-8-sig codec would run Python for every row
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(map(escape_formula, header))
        writer.writerows(
            [escape_formula(c) if isinstance(c, str) else c for c in row] for row in rows
        )
