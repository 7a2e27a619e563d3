"""The names and colours that a class raster declares, or the product that it belongs to."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rsclass.io.tables import read_table
from rsclass.io.tiff.write import open_dataset
from rsclass.maps.classmap import ClassMap, translate_read_errors
from rsclass.reference.products import Product, identify_product, list_product_styles
from rsclass.reference.styles import ClassStyle, extract_colors

log = logging.getLogger("rsclass")

_DYNAMIC_WORLD_BAND = "label"  # as exported from Earth Engine, so the codes start from 0


class RasterLegend(NamedTuple):
    names: Mapping[int, str]
    colors: dict[float, str]  # from the sibling CSV
    product: Product | None  # only for a raster without names
    files: tuple[str, ...]  # the tables that were or could have been read


def read_raster_legend(raster: ClassMap) -> RasterLegend:
    """Read the class names. A sibling CSV file with the same stem overrides the raster's."""
    path, table_path = raster.path, raster.path.with_suffix(".csv")
    table_names, colors = _read_class_table(table_path) if table_path.is_file() else ({}, {})
    names = table_names or raster.names
    product = None if names else identify_product(path.name, raster.tags.values())
    files = (f"{path}.vat.dbf", *([str(table_path)] if table_names else []))
    return RasterLegend(names, colors, product, files)


def list_numberings(
    raster: ClassMap, product: Product | None, codes: Sequence[float]
) -> list[list[ClassStyle]]:
    """Return the styles of `codes` in each numbering of `product` that `raster` may have."""
    source, index = raster.raster, raster.band_number - 1
    is_published = source and source.header.bands[index].name == _DYNAMIC_WORLD_BAND
    return list_product_styles(product, codes, not is_published) if product else []


def _read_class_table(path: Path) -> tuple[Mapping[int, str], dict[float, str]]:
    """Return the names and colours by value. A table without a value and a name column has none."""
    table = read_table(path, expected_columns=("value",))
    code_column = table.find_column("value", "code")
    name_column = table.find_column("name", "class", "label")
    is_area_table = table.find_column("zone") is not None  # as `rsclass areas` writes
    if code_column is None or name_column is None or is_area_table:
        return {}, {}
    log.info(f"The class names are read from {path}.")
    codes, names = table.parse_numbers(code_column), table.get_texts(name_column)
    columns = {name: table.get_texts(column) for column, name in enumerate(table.header)}
    colors = extract_colors(columns, dict(enumerate(codes)))
    return {int(code): name for code, name in zip(codes, names) if name}, colors


def read_color_table(raster: ClassMap) -> dict[float, str]:
    with translate_read_errors(raster.path), open_dataset(raster.path) as dataset:
        if dataset.colorinterp[raster.band_number - 1].name != "palette":
            return {}
        entries = dataset.colormap(raster.band_number)
    return {code: "#" + bytes(rgba[:3]).hex() for code, rgba in entries.items()}
