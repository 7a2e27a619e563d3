"""The `rsclass info` command."""

import re
from typing import Any

import click

from rsclass.cli.console import display_log, print_json, print_table
from rsclass.cli.options import GroupedCommand, add_shared_options, get_explicit_options
from rsclass.options import Options
from rsclass.util.text import format_count


@click.command(cls=GroupedCommand, short_help="Show what would be read, how, and why.")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@add_shared_options("Reading", "as_json")
def info(inputs: tuple[str, ...], as_json: bool, **values: Any) -> None:
    """Show each scene's grid, its bands with their roles and scaling, and the excluded pixels."""
    from rsclass.pipeline.info import describe_inputs

    with display_log():
        scenes = list(
            describe_inputs(inputs, Options.from_keywords(**get_explicit_options(values)).read)
        )
    if as_json:
        print_json({"scenes": scenes})
    else:
        click.echo(f"{format_count(len(scenes), 'scene', 'scenes')}.")
        for scene in scenes:
            click.echo()
            _print_scene(scene)
    if failure_count := sum("error" in scene for scene in scenes):
        raise click.ClickException(f"{failure_count} of {len(scenes)} scenes cannot be read.")


def _print_scene(scene: dict[str, Any]) -> None:
    if "error" in scene:
        click.echo(scene["error"])
        return
    bands = scene["bands"]
    click.echo(scene["source"])
    _print_line("Date", scene["date"])
    _print_grid(scene["grid"])
    _print_line(
        "Bands", f"{sum(band['used'] for band in bands)} of {len(bands)} used, {scene['dtype']}"
    )
    _print_line("Sensor", scene["sensor"] and f"{scene['sensor']}, from {scene['sensor_from']}")
    origins = (re.sub(r" \w+\)$", ")", band["role_from"]) for band in bands if band["role"])
    hint = "none known: give --band-names or --sensor to get named classes"
    _print_line("Roles", "; ".join(f"from {origin}" for origin in dict.fromkeys(origins)) or hint)
    _print_line("Ambiguous", scene["ambiguity"])
    scalings = dict.fromkeys(band["scale_from"] for band in bands if band["scale_from"])
    _print_line("Scaling", "; ".join(f"from {origin}" for origin in scalings) or "none declared")
    for index, rule in enumerate(scene["mask"] or ["nothing"]):
        _print_line("" if index else "Excluded", rule)
    click.echo()
    header = "#", "Band", "Role", "nm", "Scale", "Offset", "Units", "Used"
    print_table(header, [_format_band_row(band) for band in bands], left_aligned=[1, 2, 6, 7])


def _print_grid(grid: dict[str, Any]) -> None:
    size = f"{grid['width']} x {grid['height']} pixels"
    if grid["resolution"]:
        size += " of " + " x ".join(f"{side:.6g}" for side in grid["resolution"])
    elif grid["georeferencing"]:
        size += f", georeferenced by {grid['georeferencing']}"
    _print_line("Grid", f"{size}, {grid['crs'] or 'no CRS'}")
    _print_line("Bounds", " ".join(f"{edge:.10g}" for edge in grid["bounds"] or ()))


def _print_line(heading: str, text: str | None) -> None:
    if text:
        click.echo(f"  {heading:<9} {text}")


def _format_band_row(band: dict[str, Any]) -> tuple[Any, ...]:
    return (
        band["number"],
        band["name"],
        band["role"] or "-",
        f"{band['wavelength_nm']:g}" if band["wavelength_nm"] else "-",
        f"{band['scale']:.6g}",
        f"{band['offset']:.6g}",
        band["units"] or "-",
        "yes" if band["used"] else f"no: {band['left_out']}",
    )
