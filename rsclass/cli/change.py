"""The `rsclass change` command."""

from typing import TYPE_CHECKING, Any

import click

from rsclass.cli.console import display_log, print_json
from rsclass.cli.options import GroupedCommand, add_shared_options, get_explicit_options
from rsclass.cli.results import print_legend

if TYPE_CHECKING:
    from rsclass.maps.change_summary import ChangeSummary

_MAX_PRINTED_ROW_COUNT = 20


@click.command(cls=GroupedCommand, short_help="Map what changed between two dates.")
@click.argument("before")
@click.argument("after")
@click.option("-o", "--output", metavar="MAP.tif", required=True, help="The change map to write.")
@click.option(
    "--threshold", metavar="X", type=float, help="The least magnitude of a change. [automatic]"
)
@click.option("--min-area", metavar="HA", type=float, help="Ignore smaller changes.")
@click.option("--model", metavar="FILE", help="Name the changes by a saved model's classes.")
@click.option("--report/--no-report", default=True, help="Write an interactive HTML report.")
@add_shared_options(
    *(
        "Reading",
        "Searching",
        "merge",
        "seed",
        "cog",
        "co",
        "title",
        "no_figure",
        "overwrite",
        "Running",
    ),
    exclude=("stack", "composite", "dates"),
)
def change(before: str, after: str, output: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Map what changed from BEFORE to AFTER. Each is a scene, or a directory to composite.

    With --aoi, each can also be a date range START/END, for which a catalogue is searched.
    A pixel's value is 10 x its cover before + its cover after. The matrix of areas, the change
    magnitude, a figure and a report are written to the same directory.
    """
    from rsclass.api.change import detect_change

    with display_log(quiet) as progress:
        summary = detect_change(
            before, after, output, progress=progress, **get_explicit_options(values)
        )
    if as_json:
        print_json(summary.to_json())
    elif not quiet:
        _print_changes(summary)


def _print_changes(summary: "ChangeSummary") -> None:
    from rsclass.maps.summary import format_amount, format_percent

    if rows := summary.changed_rows[:_MAX_PRINTED_ROW_COUNT]:
        amounts = [(format_amount(row), format_percent(row)) for row in rows]
        print_legend([row.entry for row in rows], (summary.amount_heading, "%"), amounts)
    if (omitted_count := len(summary.changed_rows) - len(rows)) > 0:
        click.echo(f"{summary.files['legend'].name} also lists {omitted_count} smaller changes.")
    click.echo(summary.describe_change())
    click.echo(f"Ground: {summary.describe_ground()}.")
    click.echo(summary.describe_files())
