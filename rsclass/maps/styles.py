"""Write the sidecars with a map's class names, table and colours for GDAL, ArcGIS and QGIS.

The XML is formatted as text: building a tree would take longer than labelling a small tile.
"""

import functools
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path

from rsclass.landcover.legend import Legend, MapClass
from rsclass.maps.statistics import LegendRow, round_hectares

_INTEGER, _REAL, _STRING = 0, 1, 2
# Name, type and GDAL usage of each column of the attribute table.
_TABLE_COLUMNS = (
    ("Value", _INTEGER, 5),
    ("Count", _REAL, 1),  # GDAL's integer type is limited to 2^31 - 1
    ("Class", _STRING, 2),
    ("Red", _INTEGER, 6),
    ("Green", _INTEGER, 7),
    ("Blue", _INTEGER, 8),
    ("Cover", _STRING, 0),
    ("Confidence", _REAL, 0),
    ("Area_ha", _REAL, 0),
)
_FIELD_DEFINITIONS = [
    f'      <FieldDefn index="{index}"><Name>{name}</Name><Type>{field_type}</Type>'
    f"<Usage>{usage}</Usage></FieldDefn>"
    for index, (name, field_type, usage) in enumerate(_TABLE_COLUMNS)
]


def write_attribute_table(path: Path, rows: Sequence[LegendRow], measures: str) -> None:
    """Write the `.aux.xml`, preserving any CRS that GDAL stored because GeoTIFF cannot."""
    existing_xml = path.read_text("utf-8") if path.exists() else "<PAMDataset>"
    names = {row.entry.value: escape(row.entry.name, False) for row in rows}
    categories = (
        f"      <Category>{names.get(value, '')}</Category>" for value in range(max(names) + 1)
    )
    lines = [
        re.sub(r"\s*</PAMDataset>\s*$", "", existing_xml),
        f'  <Metadata domain="RSCLASS"><MDI key="MEASURES">{escape(measures, False)}</MDI>',
        "  </Metadata>",
        '  <PAMRasterBand band="1">',
        "    <CategoryNames>",
        *categories,
        "    </CategoryNames>",
        '    <GDALRasterAttributeTable tableType="thematic">',
        *(_FIELD_DEFINITIONS[:-1] if rows[0].hectares is None else _FIELD_DEFINITIONS),
        *(_format_table_row(index, row, names[row.entry.value]) for index, row in enumerate(rows)),
        "    </GDALRasterAttributeTable>",
        "  </PAMRasterBand>",
        "</PAMDataset>\n",
    ]
    path.write_bytes("\n".join(lines).encode())


def _format_table_row(index: int, row: LegendRow, name: str) -> str:
    entry = row.entry
    cells = [entry.value, row.pixels, name, *entry.rgb, entry.cover.label, entry.confidence]
    if row.hectares is not None:
        cells.append(round_hectares(row.hectares))
    return f'      <Row index="{index}"><F>{"</F><F>".join(map(str, cells))}</F></Row>'


def read_measures(path: Path) -> str:
    """Return the `measures` text of `write_attribute_table`; empty if it is missing."""
    from xml.etree import ElementTree

    try:
        root = ElementTree.parse(path)
    except (OSError, ElementTree.ParseError):
        return ""
    return root.findtext("Metadata[@domain='RSCLASS']/MDI[@key='MEASURES']", "")


@functools.lru_cache(1)  # all maps of a batch have the same legend
def format_qgis_style(legend: Legend) -> bytes:
    """Return the content of the `.qml` sidecar."""
    entries = (
        f'        <paletteEntry value="{entry.value}" color="{entry.color}" alpha="255" '
        f'label="{escape(entry.name)}"/>'
        for entry in legend
    )
    lines = [
        '<qgis version="3.28" styleCategories="Symbology">',
        "  <pipe>",
        '    <rasterrenderer type="paletted" band="1" opacity="1">',
        "      <colorPalette>",
        *entries,
        "      </colorPalette>",
        "    </rasterrenderer>",
        "  </pipe>",
        "</qgis>\n",
    ]
    return "\n".join(lines).encode()


def format_polygon_style(classes: Sequence[MapClass]) -> str:
    """Return the QGIS style of a vector layer whose field `value` holds the class."""
    categories = (
        f'      <category value="{entry.value}" label="{escape(entry.name)}" symbol="{index}" '
        'render="true"/>'
        for index, entry in enumerate(classes)
    )
    symbols = (
        f'      <symbol name="{index}" type="fill" alpha="1"><layer class="SimpleFill">'
        f'<prop k="color" v="{",".join(map(str, entry.rgb))},255"/>'
        '<prop k="style" v="solid"/><prop k="outline_style" v="no"/></layer></symbol>'
        for index, entry in enumerate(classes)
    )
    lines = [
        '<qgis version="3.28" styleCategories="Symbology">',
        '  <renderer-v2 type="categorizedSymbol" attr="value">',
        "    <categories>",
        *categories,
        "    </categories>",
        "    <symbols>",
        *symbols,
        "    </symbols>",
        "  </renderer-v2>",
        "</qgis>\n",
    ]
    return "\n".join(lines)
