"""Print the result of a map, a batch or a fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from rsclass.cli.console import print_json, print_table

if TYPE_CHECKING:
    from rsclass.landcover.legend import MapClass
    from rsclass.maps.summary import Summary
    from rsclass.model import Model


def print_summary(summary: "Summary", quiet: bool, as_json: bool) -> None:
    """Print the summary of a map or a batch."""
    from rsclass.maps.summary import format_amount, format_percent

    if as_json:
        print_json(summary.to_json())
    elif not quiet:
        print_sweep(summary.model)
        print_validation(summary.model)
        amounts = [(format_amount(row), format_percent(row)) for row in summary.rows]
        print_legend([row.entry for row in summary.rows], (summary.amount_heading, "%"), amounts)
        click.echo(f"Ground: {summary.describe_ground()}.")
        if undersized_description := summary.describe_undersized():
            click.echo(undersized_description)
        click.echo(summary.describe_files())


def print_legend(
    entries: Sequence["MapClass"], columns: Sequence[str], amounts: Sequence[Sequence[Any]]
) -> None:
    """Print a row for each class. `amounts` holds each row's cells for `columns`."""
    names = [f"{entry.name} ?" if entry.is_doubtful else entry.name for entry in entries]
    rows = [
        (entry.value, name, f"{entry.confidence:.2f}", *cells)
        for entry, name, cells in zip(entries, names, amounts)
    ]
    print_table(("Value", "Class", "Confidence", *columns), rows, left_aligned=[1])
    if any(entry.is_doubtful for entry in entries):
        click.echo("? marks a doubtful name: check it against the imagery.")


def print_sweep(model: "Model") -> None:
    print_trials(model.fit_metadata.get("sweep", ()), model.fit_metadata.get("k"))


def print_validation(model: "Model") -> None:
    """Print the cross-validated accuracy of a model that --train fitted."""
    if not (validation := model.fit_metadata.get("validation")):
        return

    def format_fraction(fraction: float | None) -> str:
        return "-" if fraction is None else f"{fraction:.1%}"

    if validation["samples"]:
        measure = (
            "Agreement with the training map"
            if validation["is_existing_map"]
            else "Accuracy on the training data"
        )
        click.echo(
            f"{measure}, cross-validated by {validation['held_out']}: "
            f"{validation['overall_accuracy']:.1%} of {validation['samples']:,} pixels; "
            f"the mean over classes is {validation['mean_recall']:.1%}."
        )
    keys = "users_accuracy", "producers_accuracy"
    rows = [
        (row["name"], f"{row['samples']:,}", *(format_fraction(row[key]) for key in keys))
        for row in validation["classes"]
    ]
    print_table(("Training class", "Pixels", "User's", "Producer's"), rows, left_aligned=[0])
    for pair in validation["confusions"]:
        click.echo(
            f"Confused: {pair['fraction']:.0%} of {pair['class']} is mapped as {pair['mapped_as']}."
        )
    click.echo()


def print_trials(sweep: Sequence[Sequence[Any]], chosen_k: int | None) -> None:
    """Print the error and silhouette of each k that `-k auto` evaluated."""
    if sweep:
        rows = [
            (k, f"{error:.6g}", f"{silhouette:.3f}", "chosen" if k == chosen_k else "")
            for k, error, silhouette in sweep
        ]
        print_table(("k", "Error", "Silhouette", ""), rows)
        click.echo()
