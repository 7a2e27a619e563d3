"""The options that several commands share, defined once and shown in groups."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from rsclass.options import NORMALIZATIONS


class GroupedOption(click.Option):
    """An option that `--help` shows under a heading."""

    def __init__(self, *names: Any, group: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.group = group


class GroupedCommand(click.Command):
    """A command whose `--help` lists options under their group headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "Options"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


class _NumberOrKeyword(click.ParamType):
    """A number of `number_type`, or one keyword such as "auto"."""

    def __init__(self, number_type: type, keyword: str) -> None:
        self.number_type, self.name = number_type, keyword

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).lower() == self.name:
            return self.name
        try:
            return self.number_type(value)
        except ValueError:
            expected = "an integer" if self.number_type is int else "a number"
            self.fail(f"'{value}' is neither {expected} nor '{self.name}'.", param, ctx)


def _parse_key_value_pairs(
    _: click.Context, __: click.Parameter, values: tuple[str, ...]
) -> dict[str, str] | None:
    pairs = [value.partition("=") for value in values]
    if not all(key and equals for key, equals, _ in pairs):
        raise click.BadParameter("expected KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in pairs} or None


def _define_option(
    flags: str, metavar: str | None, summary: str, **settings: Any
) -> Callable[..., Any]:
    """Bind the arguments of `click.option`. An option without a `metavar` is a boolean flag."""
    settings |= {"metavar": metavar} if metavar else {"is_flag": True}
    return partial(click.option, *flags.split(), cls=GroupedOption, help=summary, **settings)


_KEY_VALUE_SETTINGS = {"multiple": True, "callback": _parse_key_value_pairs}
_GROUPS = {
    "Reading": {
        "bands": _define_option("-b --bands", "LIST", "Bands to use, by number or name."),
        "band_names": _define_option(
            "--band-names", "LIST", "Name every band: blue,green,red,nir."
        ),
        "sensor": _define_option("--sensor", "NAME", "The sensor of a stack with unnamed bands."),
        "scale": _define_option("--scale", "X", "Value = stored x scale + offset.", type=float),
        "offset": _define_option("--offset", "X", "See --scale.", type=float),
        "nodata": _define_option(
            "--nodata", "X|none", "The fill value.", type=_NumberOrKeyword(float, "none")
        ),
        "mask": _define_option(
            "--mask", "FILE", "Polygons or non-zero pixels to exclude. Repeatable.", multiple=True
        ),
        "aoi": _define_option("--aoi", "FILE", "Polygons to map within."),
        "bounds": _define_option(
            "--bounds", "L B R T", "A box in the scene's CRS.", type=float, nargs=4
        ),
        "resolution": _define_option("--resolution", "SIZE", "The map's pixel size.", type=float),
        "keep_clouds": _define_option("--keep-clouds", None, "Do not mask a product's clouds."),
        "cloud_buffer": _define_option(
            "--cloud-buffer", "METRES", "Widen the cloud mask.", type=float
        ),
        "stack": _define_option("--stack", None, "Join the bands of several scenes."),
        "composite": _define_option(
            "--composite", None, "Make one cloud-free scene from several dates and tiles."
        ),
        "dates": _define_option("--dates", "START/END", "Use only the scenes of these dates."),
    },
    "Searching": {
        "catalog": _define_option(
            "--catalog", "NAME|URL", "A STAC API, or planetary-computer. [earth-search]"
        ),
        "collection": _define_option("--collection", "ID", "What to search. [sentinel-2-l2a]"),
        "max_cloud": _define_option(
            "--max-cloud", "PERCENT", "Skip scenes with more cloud. [80]", type=float
        ),
    },
    "Fitting": {
        "k": _define_option(
            "-k",
            "N|auto",
            "Spectral classes. [one class per cover]",
            type=_NumberOrKeyword(int, "auto"),
        ),
        "merge": _define_option("--merge", None, "Merge the classes of each cover."),
        "model": _define_option("--model", "FILE", "Use a saved model instead of fitting."),
        "train": _define_option(
            "--train", "FILE", "Points, polygons or a raster with your own classes."
        ),
        "field": _define_option("--field", "NAME", "The field of --train that holds the class."),
        "crs": _define_option("--crs", "CRS", "The CRS of a --train file that declares none."),
        "split": _define_option("--split", "CLASS", "Divide a class of --model into -k classes."),
        "seed": _define_option("--seed", "N", "Seed of all random choices. [0]", type=int),
        "normalize": _define_option(
            "--normalize", "HOW", ", ".join(NORMALIZATIONS) + ".", type=str.lower
        ),
        "sample": _define_option(
            "--sample", "N|all", "Pixels to fit on. [100000]", type=_NumberOrKeyword(int, "all")
        ),
    },
    "Method": {
        "algorithm": _define_option(
            "--algorithm",
            "NAME",
            "lloyd, macqueen, hartigan, minibatch, bisecting, kmedians, kmedoids, isodata.",
        ),
        "init": _define_option(
            "--init",
            "NAME",
            "k-means++, k-means||, first, spaced, random, box, farthest, hierarchical, canopy, "
            "given.",
        ),
        "metric": _define_option(
            "--metric", "NAME", "euclidean, manhattan, minkowski, mahalanobis, canberra, cosine."
        ),
        "restarts": _define_option("--restarts", "N", "Fit N times, and use the best.", type=int),
        "params": _define_option(
            "--param params", "KEY=VALUE", "A setting of the method.", **_KEY_VALUE_SETTINGS
        ),
    },
    "Writing": {
        "majority": _define_option(
            "--majority", "N", "Smooth with an N x N majority filter.", type=int
        ),
        "min_area": _define_option("--min-area", "HA", "Absorb smaller patches.", type=float),
        "distance_map": _define_option(
            "--distance-map", None, "Write each pixel's distance to its centre."
        ),
        "confidence_map": _define_option(
            "--confidence-map", None, "Write the probability of each pixel's class."
        ),
        "image": _define_option("--image", None, "Write the imagery as it is classified."),
        "cog": _define_option("--cog", None, "Write a Cloud Optimized GeoTIFF."),
        "co": _define_option("--co", "KEY=VALUE", "A GDAL creation option.", **_KEY_VALUE_SETTINGS),
        "report": _define_option("--report", None, "Write an interactive HTML report."),
        "title": _define_option("--title", "TEXT", "The title of the figure and the report."),
        "no_figure": _define_option("--no-figure", None, "Skip the PNG figure."),
        "overwrite": _define_option("--overwrite", None, "Replace existing outputs."),
    },
    "Running": {
        "jobs": _define_option("-j --jobs", "N", "Cores to use. [all]", type=int),
        "tile_size": _define_option(
            "--tile-size", "PIXELS", "The side of a tile. [automatic]", type=int
        ),
        "quiet": _define_option("-q --quiet", None, "Print only warnings and errors."),
        "as_json": _define_option("--json as_json", None, "Print the result as JSON."),
    },
}


def add_shared_options(*requested: str, exclude: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Return a decorator that adds groups of options by heading, and single options by name."""

    def add_options(function: Any) -> Any:
        for group, options in reversed(_GROUPS.items()):
            for name, create_decorator in reversed(options.items()):
                if (group in requested or name in requested) and name not in exclude:
                    function = create_decorator(group=group)(function)
        return function

    return add_options


def get_source(inputs: tuple[str, ...], values: dict[str, Any]) -> tuple[str, ...] | None:
    """Return the inputs, or None for a catalogue search."""
    if not inputs and (values["aoi"] is None or values["dates"] is None):
        raise click.UsageError(
            "Missing argument: expected imagery, or both --aoi and --dates to search a catalogue."
        )
    return inputs or None


def get_explicit_options(values: dict[str, Any]) -> dict[str, Any]:
    """Convert parsed options to the Python API's keyword arguments, omitting unset options."""
    keywords = {name: value for name, value in values.items() if value is not None}
    if keywords.pop("no_figure", False):
        keywords["figure"] = False
    return keywords
