"""The `rsclass relabel` command."""

from typing import Any

import click

from rsclass.cli.console import display_log
from rsclass.cli.options import GroupedCommand, add_shared_options, get_explicit_options
from rsclass.cli.results import print_summary
from rsclass.options import Options


@click.command(cls=GroupedCommand, short_help="Rename, merge or clean up the classes of a map.")
@click.argument("map_path", metavar="MAP.tif")
@click.option("-o", "--output", metavar="NEW.tif", required=True, help="The map to write.")
@click.option("--legend", metavar="FILE", help="The map's legend CSV, edited.")
@click.option("--reference", metavar="FILE", help="Labelled points, polygons, a CSV or a raster.")
@click.option("--paint", metavar="FILE", help="Labelled polygons to burn into the map.")
@click.option("--field", metavar="NAME", help="The field that holds the class.")
@click.option("--crs", metavar="CRS", help="The CRS of a file that declares none.")
@click.option("--merge", is_flag=True, help="One class per cover: water, trees, ...")
@add_shared_options(
    "Writing", "Running", exclude=("distance_map", "confidence_map", "image", "tile_size")
)
def relabel(map_path: str, output: str, quiet: bool, as_json: bool, **option_values: Any) -> None:
    """Correct a map by an edited --legend, --reference data or --paint, without the imagery.

    MAP.tif may be a batch's mosaic.vrt.

    Legend rows with the same name merge. The new map's model gives the corrected classes on the
    next scene.
    """
    from rsclass.pipeline.relabel import relabel_map

    label_sources = {
        name: option_values.pop(name) for name in ("legend", "reference", "paint", "field", "crs")
    }
    with display_log(quiet) as progress:
        options = Options.from_keywords(progress=progress, **get_explicit_options(option_values))
        summary = relabel_map(map_path, output, options, **label_sources)
    print_summary(summary, quiet, as_json)
