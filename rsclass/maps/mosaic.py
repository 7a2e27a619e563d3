"""Write a VRT mosaic of many maps."""

from collections.abc import Callable, Iterator
from pathlib import Path
from xml.sax.saxutils import escape

from rsclass.geo.grid import Grid
from rsclass.landcover.legend import Legend
from rsclass.maps.classmap import ClassMap
from rsclass.maps.cloud_cover import list_obscuring_values
from rsclass.util.text import sanitise_text

# With SourceProperties, GDAL opens a map only when its pixels are read.
_SOURCE_TEMPLATE = """\
    <ComplexSource>
      <SourceFilename relativeToVRT="{is_relative:d}">{source}</SourceFilename>
      <SourceBand>1</SourceBand>
      <SourceProperties RasterXSize="{width}" RasterYSize="{height}" DataType="Byte"/>
      <SrcRect xOff="0" yOff="0" xSize="{width}" ySize="{height}"/>
      <DstRect xOff="{0:.12g}" yOff="{1:.12g}" xSize="{2:.12g}" ySize="{3:.12g}"/>
      <NODATA>0</NODATA>
    </ComplexSource>
"""
# A source has one nodata value, which GDAL tests before any lookup table. This inline dataset
# therefore converts the obscuring classes to 0 first.
_CLEAR_MAP_TEMPLATE = (
    '<VRTDataset rasterXSize="{width}" rasterYSize="{height}">'
    '<VRTRasterBand dataType="Byte" band="1"><ComplexSource>'
    '<SourceFilename relativeToVRT="1">{file_name}</SourceFilename><SourceBand>1</SourceBand>'
    "<LUT>{lookup_table}</LUT></ComplexSource></VRTRasterBand></VRTDataset>"
)


def write_mosaic(
    path: Path, grid: Grid, legend: Legend, iter_maps: Callable[[], Iterator[tuple[ClassMap, bool]]]
) -> None:
    """Write a VRT that refers to maps by file name, so it belongs in their directory.

    `iter_maps` yields north-up maps in the CRS of `grid`, from the bottom of the stack up, each
    with a flag that moves its cloud and shadow below the other classes of all maps.
    """
    assert grid.crs and grid.transform
    lookup_table = _format_lookup_table(list_obscuring_values(legend))
    with path.open("w", encoding="utf-8") as file:
        file.write(
            f'<VRTDataset rasterXSize="{grid.width}" rasterYSize="{grid.height}">\n'
            f"  <SRS>{escape(grid.crs.wkt)}</SRS>\n"
            f"  <GeoTransform>{', '.join(map(repr, grid.transform.to_gdal()))}</GeoTransform>\n"
            '  <VRTRasterBand dataType="Byte" band="1">\n'
            "    <Description>class</Description>\n"
            "    <NoDataValue>0</NoDataValue>\n"
            "    <ColorInterp>Palette</ColorInterp>\n"
        )
        file.writelines(f"    {line}\n" for line in _format_legend(legend))
        for class_map, demotes_cloud in iter_maps():
            if demotes_cloud:
                file.write(_format_source(class_map, grid, None))
        for class_map, demotes_cloud in iter_maps():
            file.write(_format_source(class_map, grid, lookup_table if demotes_cloud else None))
        file.write("  </VRTRasterBand>\n</VRTDataset>\n")


def _format_source(class_map: ClassMap, grid: Grid, lookup_table: str | None) -> str:
    assert grid.transform
    height, width = class_map.grid.shape
    to_mosaic = ~grid.transform @ class_map.grid.transform
    rectangle = to_mosaic.c, to_mosaic.f, to_mosaic.a * width, to_mosaic.e * height
    source = class_map.path.name
    if lookup_table:
        source = _CLEAR_MAP_TEMPLATE.format(
            width=width, height=height, file_name=escape(source), lookup_table=lookup_table
        )
    return _SOURCE_TEMPLATE.format(
        *(round(coordinate, 4) for coordinate in rectangle),
        is_relative=not lookup_table,
        source=escape(source),
        width=width,
        height=height,
    )


def _format_lookup_table(removed_values: list[int]) -> str:
    """Return a piecewise linear table that converts `removed_values` to 0 and retains the rest."""
    inputs = {0, 255, *(min(value + step, 255) for value in removed_values for step in (-1, 0, 1))}
    return ",".join(
        f"{value}:{0 if value in removed_values else value}" for value in sorted(inputs)
    )


def _format_legend(legend: Legend) -> list[str]:
    """Return the XML lines of the category names and the colour table."""
    entries = {entry.value: entry for entry in legend}
    names, colours = [], []
    for entry in map(entries.get, range(max(entries) + 1)):
        names.append(f"  <Category>{escape(sanitise_text(entry.name)) if entry else ''}</Category>")
        rgba = (*entry.rgb, 255) if entry else (0, 0, 0, 0)
        colours.append('  <Entry c1="{}" c2="{}" c3="{}" c4="{}"/>'.format(*rgba))
    return [
        "<CategoryNames>",
        *names,
        "</CategoryNames>",
        "<ColorTable>",
        *colours,
        "</ColorTable>",
    ]
