"""Read the class names that other GIS store with a raster: categories and attribute tables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rsclass.io.vector import read_attributes

# GDALRATFieldUsage values, and the column name that stands for each.
_COLUMNS_BY_USAGE = {"2": "classname", "5": "value"}
_VALUE_COLUMNS = ("value", "pixelvalue", "classvalue", "code", "gridcode")
_NAME_PATTERNS = ("class.?names?$", "name|label", "class|cover|categor|legend|lulc|desc", "")
_NON_NAME_PATTERN = "colou?r|rgb|hex"


def parse_class_names(vrt_text: str) -> dict[int, str]:
    """Return the names by value in a VRT's category names, or else in its attribute table."""
    root = ElementTree.fromstring(vrt_text)
    names = {value: node.text for value, node in enumerate(root.iter("Category")) if node.text}
    table = root.find(".//GDALRasterAttributeTable")
    if names or table is None:
        return names
    rows = [[cell.text or "" for cell in row] for row in table.iter("Row")]
    columns: dict[str, Sequence[Any]] = {}
    for definition, cells in zip(table.iter("FieldDefn"), zip(*rows)):
        name = definition.findtext("Name", "").lower()
        standard_name = _COLUMNS_BY_USAGE.get(definition.findtext("Usage", ""), name)
        columns[name if standard_name in columns else standard_name] = cells
    # Without a value column, the rows are consecutive bins.
    first, step = float(table.get("Row0Min", 0)), float(table.get("BinSize", 1))
    return _select_names(columns, [first + step * index for index in range(len(rows))])


def read_value_attribute_table(raster_path: Path) -> dict[int, str]:
    """Return the names by value in ArcGIS's `name.tif.vat.dbf`, or {} if there is none."""
    for stem in (raster_path.name, raster_path.stem):
        for suffix in (".vat.dbf", ".VAT.DBF"):
            if (path := raster_path.with_name(stem + suffix)).is_file():
                columns = {name.lower(): cells for name, cells in read_attributes(path).items()}
                return _select_names(columns, [])
    return {}


def _select_names(columns: Mapping[str, Any], default_values: Sequence[float]) -> dict[int, str]:
    values = next((columns[name] for name in _VALUE_COLUMNS if name in columns), default_values)
    text_columns = [
        name
        for name, cells in columns.items()
        if not re.search(_NON_NAME_PATTERN, name)
        and any(isinstance(cell, str) and re.search(r"[^\W\d_]{2}", cell) for cell in cells)
    ]
    for pattern in _NAME_PATTERNS:
        for name in text_columns:
            if re.search(pattern, name):
                return {
                    int(float(value)): text.strip()
                    for value, text in zip(values, columns[name])
                    if text and text.strip() and re.fullmatch(r"-?\d+(\.0*)?", str(value))
                }
    return {}
