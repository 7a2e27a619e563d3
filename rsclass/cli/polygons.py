"""The `rsclass polygons` command."""

from typing import Any

import click

from rsclass.cli.console import display_log, print_json, print_table
from rsclass.cli.options import GroupedCommand, add_shared_options
from rsclass.options import RunOptions


@click.command(cls=GroupedCommand, short_help="Convert a map to polygons.")
@click.argument("map_path", metavar="MAP")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    required=True,
    help="A styled .gpkg, or .shp, .fgb, .geojson, .geojsonl or .kml.",
)
@click.option("--zones", "zones_path", metavar="FILE", help="Split and clip by these polygons.")
@click.option("--field", metavar="NAME", help="The field that names the zones.")
@click.option("--simplify", metavar="METRES", type=float, help="Simplify without gaps or overlaps.")
@click.option("--crs", metavar="CRS", help="The CRS of the output. Default: the map's.")
@add_shared_options("overwrite", "jobs", "quiet", "as_json")
def polygons(
    map_path: str, output: str, jobs: int | None, quiet: bool, as_json: bool, **options: Any
) -> None:
    """Write a polygon for each patch of any class raster, with its class and area."""
    from rsclass.pipeline.polygons import vectorise_map

    with display_log(quiet) as progress:
        run = RunOptions(jobs, progress=progress)
        summary = vectorise_map(map_path, output, run=run, **options)
    if as_json:
        print_json(summary.to_json())
    elif not quiet:
        print_table(*summary.format_rows(), left_aligned=[1])
        click.echo(f"Wrote {summary.describe_file()}.")
