"""The `rsclass fit` command."""

from typing import Any

import click

from rsclass.cli.console import display_log, print_json
from rsclass.cli.options import GroupedCommand, add_shared_options, get_explicit_options, get_source
from rsclass.cli.results import print_legend, print_sweep, print_validation
from rsclass.options import Options


@click.command(cls=GroupedCommand, short_help="Fit one model on one or many scenes.")
@click.argument("scenes", metavar="[SCENE]...", nargs=-1)
@click.option("-o", "--output", metavar="MODEL.json", required=True, help="The model to write.")
@add_shared_options(
    "Reading", "Searching", "Fitting", "Method", "overwrite", "Running", exclude=("model", "split")
)
def fit(scenes: tuple[str, ...], output: str, quiet: bool, as_json: bool, **values: Any) -> None:
    """Fit one model on a sample pooled over the scenes, to use later with --model.

    Without a SCENE, it searches a catalogue for --aoi and --dates, and samples a composite.
    """
    source = get_source(scenes, values)
    from rsclass.pipeline.fit import fit_to_file
    from rsclass.pipeline.sources import open_all_scenes

    with display_log(quiet) as progress:
        options = Options.from_keywords(progress=progress, **get_explicit_options(values))
        model = fit_to_file(open_all_scenes(source, options.read, options.run), output, options)
    percents = [round(100 * fraction, 3) for fraction in model.compute_class_fractions()]
    if as_json:
        classes = [entry.to_json() | {"percent": p} for entry, p in zip(model.legend, percents)]
        bands = [band.label for band in model.bands]
        print_json(
            {"model": output, "bands": bands, "classes": classes, "fitting": model.fit_metadata}
        )
    elif not quiet:
        print_sweep(model)
        print_validation(model)
        print_legend(model.legend.classes, ["% of sample"], [[f"{p:.1f}"] for p in percents])
        click.echo(f"Wrote {output}.")
