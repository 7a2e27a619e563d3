"""The `rsclass batch` command."""

from typing import Any

import click

from rsclass.cli.console import display_log
from rsclass.cli.options import (
    GroupedCommand,
    GroupedOption,
    add_shared_options,
    get_explicit_options,
    get_source,
)
from rsclass.cli.results import print_summary

_MAX_LISTED_FAILURES = 20


@click.command(cls=GroupedCommand, short_help="Map many scenes or tiles under one legend.")
@click.argument("scenes", metavar="[SCENE]...", nargs=-1)
@click.option("-o", "--output", metavar="DIRECTORY", required=True, help="The output directory.")
@add_shared_options(
    "Reading",
    "Searching",
    "Fitting",
    "Method",
    "Writing",
    "Running",
    exclude=("split", "composite"),
)
@click.option(
    "--scheduler",
    metavar="URL",
    cls=GroupedOption,
    group="Running",
    help="Run on a dask cluster.",
)
def batch(scenes: tuple[str, ...], output: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Map many scenes under one legend, so that classes are consistent across their maps.

    A SCENE is a raster, a product, a glob, a directory of them, or a .txt list of them.
    Without a SCENE, it searches a catalogue for --aoi and --dates.
    Repeating the command resumes an interrupted batch.
    """
    source = get_source(scenes, values)
    from rsclass.api import imagery

    with display_log(quiet) as progress:
        summary = imagery.batch(source, output, progress=progress, **get_explicit_options(values))
    print_summary(summary, quiet, as_json)
    for scene, cause in summary.failures[:_MAX_LISTED_FAILURES]:
        click.echo(f"Failed: {scene}: {cause}", err=True)
    if failure_count := len(summary.failures):
        raise click.ClickException(
            f"{failure_count:,} of {failure_count + summary.scenes:,} scenes failed; "
            f"{summary.files['failed']} lists them. Repeating the command retries only those."
        )
