"""The `rsclass assess` command."""

from typing import TYPE_CHECKING, Any

import click

from rsclass.cli.console import display_log, print_json, print_table
from rsclass.cli.options import (
    GroupedCommand,
    GroupedOption,
    add_shared_options,
    get_explicit_options,
)
from rsclass.limits import MAX_TABLE_ROWS
from rsclass.options import Options

if TYPE_CHECKING:
    from rsclass.pipeline.assess import Assessment

_SAMPLING_GROUP: dict[str, Any] = {"cls": GroupedOption, "group": "Drawing a sample"}


@click.command(
    cls=GroupedCommand, short_help="Measure a map's accuracy, or draw a sample to do so."
)
@click.argument("map_path", metavar="MAP.tif")
@click.option("--reference", metavar="FILE", help="A raster, polygons, points or a CSV.")
@click.option("--field", metavar="NAME", help="The field that holds the class.")
@click.option("--crs", metavar="CRS", help="The CRS of a reference that declares none.")
@click.option(
    "--design",
    type=click.Choice(["stratified", "random"], case_sensitive=False),
    help="How the points are drawn. Adds area estimates.",
)
@click.option(
    "--draw",
    metavar="N",
    type=click.IntRange(1, MAX_TABLE_ROWS),
    help="Draw N points.",
    **_SAMPLING_GROUP,
)
@click.option("--match", metavar="FILE", help="A CSV that pairs map and reference classes.")
@click.option(
    "-o", "--output", metavar="FILE", help="A report (.html, .csv), or the drawn sample (.gpkg)."
)
@add_shared_options("seed", "overwrite", "jobs", "quiet", "as_json")
def assess(
    map_path: str,
    reference: str | None,
    field: str | None,
    crs: str | None,
    design: str | None,
    draw: int | None,
    match: str | None,
    output: str | None,
    quiet: bool,
    as_json: bool,
    **option_values: Any,
) -> None:
    """Compare a map with --reference data, or --draw points to label for that."""
    if draw and output and not (reference or match):
        from rsclass.accuracy.design import draw_points

        with display_log(quiet):
            options = Options.from_keywords(**get_explicit_options(option_values))
            points = draw_points(map_path, output, draw, design or "stratified", options)
        if as_json:
            print_json({"sample": output, "points": points})
        elif not quiet:
            click.echo(
                f"Wrote {sum(points.values()):,} points to {output}. Fill in their field "
                "'reference', then pass the file as --reference."
            )
    elif reference and not draw:
        from rsclass.pipeline.assess import assess_map

        with display_log(quiet):
            result = assess_map(
                map_path,
                reference,
                field,
                crs=crs,
                design=design,
                match=match,
                output=output,
                overwrite=option_values["overwrite"],
                jobs=option_values["jobs"],
            )
        if as_json:
            print_json(result.to_json())
        else:
            _print_assessment(result)
    else:
        raise click.UsageError("Expected either --reference FILE, or --draw N with -o SAMPLE.gpkg.")


def _print_assessment(result: "Assessment") -> None:
    from rsclass.accuracy import report

    click.echo("\n".join(report.describe_method(result)) + "\n")
    matrix = report.build_matrix_section(result)
    print_table(list(matrix.header), matrix.format_rows(), left_aligned=[0])
    click.echo("\n" + "\n".join(report.describe_scores(result)))
    for section in report.build_estimate_sections(result):
        click.echo(f"\n{section.title}:")
        print_table(list(section.header), section.format_rows(), left_aligned=[0])
