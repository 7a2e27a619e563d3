"""The `rsclass classify` command."""

from typing import Any

import click

from rsclass.cli.console import display_log
from rsclass.cli.options import GroupedCommand, add_shared_options, get_explicit_options, get_source
from rsclass.cli.results import print_summary
from rsclass.util.memory import start_prefault


@click.command(cls=GroupedCommand, short_help="Make the land-cover map of one scene.")
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option("-o", "--output", metavar="MAP.tif", required=True, help="The map to write.")
@add_shared_options("Reading", "Searching", "Fitting", "Method", "Writing", "Running")
def classify(
    inputs: tuple[str, ...], output: str, quiet: bool, as_json: bool, **values: Any
) -> None:
    """Make the land-cover map of one scene: a raster, its band files, or a product as downloaded.

    Its legend, model, QGIS style and figure are written to the same directory.
    Without an INPUT, it searches a catalogue for --aoi and --dates, and maps a composite.
    """
    source = get_source(inputs, values)
    if not values["model"]:
        start_prefault(inputs)  # runs on a second core during the imports below
    from rsclass.api import imagery

    with display_log(quiet) as progress:
        summary = imagery.classify(
            source, output, progress=progress, **get_explicit_options(values)
        )
    print_summary(summary, quiet, as_json)
