"""The `rsclass areas` command."""

import click

from rsclass.cli.console import display_log, print_json, print_table
from rsclass.cli.options import GroupedCommand, add_shared_options
from rsclass.options import RunOptions


@click.command(cls=GroupedCommand, short_help="Measure the hectares of each class in each zone.")
@click.argument("map_path", metavar="MAP")
@click.option("--zones", metavar="FILE", help="Polygons in any CRS. Default: the whole map.")
@click.option("--field", metavar="NAME", help="The field that names the zones.")
@click.option("-o", "--output", metavar="AREAS.csv", help="The table to write.")
@add_shared_options("overwrite", "jobs", "quiet", "as_json")
def areas(
    map_path: str,
    zones: str | None,
    field: str | None,
    output: str | None,
    overwrite: bool,
    jobs: int | None,
    quiet: bool,
    as_json: bool,
) -> None:
    """Measure the ground area of each class of any class raster, in each of the --zones.

    A pixel belongs to every zone that contains its centre.
    """
    from rsclass.pipeline.areas import tabulate_areas

    with display_log(quiet) as progress:
        run = RunOptions(jobs, progress=progress)
        table = tabulate_areas(map_path, zones, field, output, overwrite, run)
    if as_json:
        print_json(table.to_json())
    elif not (quiet and output):
        header, rows, footnote = table.format_rows(is_complete=not output)
        print_table(header, rows, left_aligned=[0, 2])
        if output:
            click.echo(f"{footnote} Wrote {output}.".lstrip())
