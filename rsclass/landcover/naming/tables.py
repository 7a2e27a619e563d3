"""Read the parameter tables in data/. docs/naming.md describes their columns."""

import csv
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

# The bands of every spectrum in the tables, in order.
ROLES = ("blue", "green", "red", "nir", "swir1", "swir2")
BLUE, GREEN, RED, NIR, SWIR1, SWIR2 = range(len(ROLES))

Row = dict[str, str]


@cache
def read_table(name: str) -> tuple[Row, ...]:
    path = Path(__file__).parent / "data" / f"{name}.csv"
    return tuple(csv.DictReader(path.read_text("utf-8").splitlines()))


def parse_column(rows: Sequence[Row], column: str) -> np.ndarray:
    """Parse a column of space-separated numbers into a (rows, numbers per cell) array."""
    return np.array([row[column].split() for row in rows], float)


@cache
def parse_spectrum(cell: str) -> np.ndarray:
    """Parse six numbers, or one for all six, into a read-only array indexed by role."""
    return np.broadcast_to(np.array(cell.split(), float), len(ROLES))
