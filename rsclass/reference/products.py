"""The classes of published land-cover products, which are listed in products.csv.

A product may have a second numbering from 1, `grid_code`: that of CORINE's rasters, and of a
Dynamic World file that reserves 0 for nodata.
"""

import csv
import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rsclass.landcover.covers import COVERS_BY_LABEL
from rsclass.limits import MAX_CLASSES
from rsclass.reference.styles import ClassStyle


class Product(NamedTuple):
    name: str
    pattern: str  # of a file name or metadata item that identifies it
    fill_codes: tuple[int, ...] = ()  # unlabelled, even if the file declares no nodata value


PRODUCTS = (
    Product("ESA WorldCover", r"world.?cover", (0,)),
    Product("Dynamic World", r"dynamic.?world"),
    Product("NLCD", r"nlcd|national.land.cover.data", (0, 127, 250, 255)),
    Product(
        "CORINE", r"corine|(?<![a-z])clc(?![a-z])", (0, -128, 48, 49, 50, 128, 255, 990, 995, 999)
    ),
)


# Derived products, such as CLC+ Backbone, reuse the name with other codes.
_DERIVED_PATTERN = re.compile(
    r"backbone|clc.?plus|clc\+|reclass|remap|level.?[12]|impervious|canopy"
)


def identify_product(file_name: str, metadata: Iterable[str]) -> Product | None:
    """Return the product that `file_name` names, or else the first that `metadata` names."""
    if _DERIVED_PATTERN.search(file_name.lower()):
        return None
    texts = file_name, *metadata
    matches = (p for text in texts for p in PRODUCTS if re.search(p.pattern, text, re.IGNORECASE))
    return next(matches, None)


def list_product_styles(
    product: Product, codes: Collection[float], has_grid_codes: bool = True
) -> list[list[ClassStyle]]:
    """Return the styles of `codes` in each numbering that has them all.

    `has_grid_codes` is false if the file is known to use the published numbering.
    """
    rows = [row for row in _read_rows() if row["product"] == product.name]
    numberings = []
    for column in ("code", "grid_code") if has_grid_codes else ("code",):
        is_storable = all(int(row[column] or 0) <= MAX_CLASSES for row in rows)
        numberings.append(
            {
                float(row[column]): ClassStyle(
                    row["name"],
                    int(row[column if is_storable else "grid_code"]),
                    row["color"],
                    COVERS_BY_LABEL[row["cover"]],
                )
                for row in rows
                if row[column]
            }
        )
    return [
        [styles[code] for code in codes] for styles in numberings if styles.keys() >= set(codes)
    ]


@cache
def _read_rows() -> list[dict[str, str]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
