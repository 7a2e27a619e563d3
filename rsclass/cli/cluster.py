"""The `rsclass cluster` command."""

import math
from typing import TYPE_CHECKING, Any

import click

from rsclass.cli.console import display_log, print_json, print_table
from rsclass.cli.options import GroupedCommand, add_shared_options
from rsclass.cli.results import print_trials
from rsclass.options import NORMALIZATIONS, RunOptions

if TYPE_CHECKING:
    from rsclass.pipeline.cluster import TableClustering

_SCORE_NAMES = {"v_measure": "V-measure", "ari": "ARI", "ami": "AMI"}


def _parse_cluster_count(
    _: click.Context, __: click.Parameter, value: str | None
) -> int | str | None:
    """Convert digits to an integer. Settings validates any other value."""
    if value is None:
        return None
    return int(value) if value.isdecimal() else value.lower()


@click.command(cls=GroupedCommand, short_help="Cluster the rows of a CSV or TSV file.")
@click.argument("table")
@click.option("-k", metavar="N|auto", callback=_parse_cluster_count, help="The number of clusters.")
@click.option("-o", "--output", metavar="OUT.csv", help="Write the rows with class and distance.")
@click.option("--columns", metavar="LIST", multiple=True, help="By name or number. [numeric]")
@click.option("--truth", metavar="COLUMN", help="Known classes, to score against.")
@click.option("--plot", metavar="FILE", help="Draw the rows and centres: .png, .svg, .pdf or .jpg.")
@click.option("--header/--no-header", default=None, help="Whether row 1 holds names. [detected]")
@click.option(
    "--decimal",
    metavar="MARK",
    type=click.Choice(("auto", "point", "comma"), case_sensitive=False),
    default="auto",
    help="The decimal mark: point or comma. [auto]",
)
@click.option(
    "--normalize",
    metavar="HOW",
    type=click.Choice(NORMALIZATIONS, case_sensitive=False),
    default="none",
    help=f"{', '.join(NORMALIZATIONS)}. [none]",
)
@add_shared_options("seed", "Method", "overwrite", "jobs", "quiet", "as_json")
def cluster(
    table: str, columns: tuple[str, ...], quiet: bool, as_json: bool, **values: Any
) -> None:
    """Cluster the numeric columns of a table, and print centres, sizes and scores."""
    from rsclass.kmeans import Settings
    from rsclass.pipeline.cluster import TableOptions, cluster_table

    method_settings = {
        name: values.pop(name) for name in ("k", "algorithm", "init", "metric", "restarts")
    }
    seed, params, jobs = map(values.pop, ("seed", "params", "jobs"))
    settings = Settings(
        **method_settings, seed=seed or 0, params=params or {}, jobs=RunOptions(jobs).thread_count
    )
    column_names = [
        name.strip() for column_list in columns for name in column_list.split(",") if name.strip()
    ]
    with display_log(quiet):
        result = cluster_table(table, settings, TableOptions(column_names, **values))
    if as_json:
        print_json(_serialise_result(result))
    elif not quiet:
        _print_result(result)


def _serialise_result(result: "TableClustering") -> dict[str, Any]:
    return {
        "columns": result.columns,
        "centres": result.centres.tolist(),
        "sizes": result.sizes,
        "sse": result.clustering.error,
        **{name: None if math.isnan(score) else score for name, score in result.scores.items()},
        "sweep": [trial.to_json() for trial in result.clustering.sweep],
        "files": list(map(str, result.files)),
    }


def _print_result(result: "TableClustering") -> None:
    print_trials(result.clustering.sweep, len(result.centres))
    # Four decimals, and more for a column of small values.
    decimal_counts = [
        max(4, 3 - math.floor(math.log10(magnitude or 1)))
        for magnitude in abs(result.centres).max(0)
    ]
    rows = [
        (
            number,
            size,
            *(f"{value:.{decimal_count}f}" for value, decimal_count in zip(centre, decimal_counts)),
        )
        for number, (size, centre) in enumerate(zip(result.sizes, result.centres), 1)
    ]
    print_table(("Class", "Rows", *result.columns), rows)
    error = result.clustering.error
    click.echo(f"\nSummed squared error: {error:{'.4f' if error >= 0.1 else '.4g'}}")
    for name, score in result.scores.items():
        if not math.isnan(score):
            click.echo(f"{_SCORE_NAMES.get(name, name.capitalize())}: {score:.4f}")
    if result.files:
        click.echo(f"Wrote {', '.join(map(str, result.files))}.")
