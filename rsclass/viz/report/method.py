"""The method statement. It omits directories and credentials, because a report is shared."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from numbers import Number
from typing import Any

from rsclass.bands.band import describe_bands
from rsclass.geo.grid import Grid
from rsclass.io.paths import get_base_name, redact_url
from rsclass.maps.change_summary import ChangeSummary
from rsclass.maps.summary import BatchSummary, MapSummary, Summary
from rsclass.model import Model
from rsclass.options import Options
from rsclass.util.text import format_count
from rsclass.version import VERSION

_DIRECTORY_PREFIX = re.compile(r"\S*[\\/](.*[\\/])?")
_MAX_LISTED_INPUTS, _MIN_PREFIX_LENGTH = 6, 8
_FLAGS = {"k": "-k", "params": "--param"}  # the others derive from the option's name


def redact_directories(text: str) -> str:
    """Remove the directories from a sentence that contains a path."""
    return _DIRECTORY_PREFIX.sub("", text)


def format_options(options: Options) -> dict[str, str]:
    """Return the options that differ from their defaults, as flags, by the label of their line."""
    return {
        "Reading options": " ".join(_iter_flags(options.read)) or "the defaults",
        # Blank also for a model from another run, whose settings are in the line "Method".
        "Fitting options": " ".join(_iter_flags(options.fit)),
    }


def describe_method(summary: Summary, grid: Grid, run: Mapping[str, Any]) -> dict[str, str]:
    """Return the statement's lines by label. `run` may have "inputs", "options" and "rules"."""
    model = summary.model
    lines = {
        **_describe_scenes(summary, grid),
        "Input files": _format_inputs(run.get("inputs", ())),
        "Bands": describe_bands(model.bands),
        "Left out": "; ".join(map(str, run.get("rules", ()))),
        "Method": _describe_model(model),
        **run.get("options", {}),
    }
    if isinstance(summary, ChangeSummary):
        lines["Method"] = (
            f"A pixel changes if its classes differ and its magnitude is over {summary.threshold:g}"
            f". The model of the second date: {lines['Method']}"
        )
    elif (far_fraction := summary.statistics.far_fraction) is not None:
        lines["Far from every centre"] = f"{far_fraction:.1%} of the pixels (1% is typical)"
    steps = summary.history if isinstance(summary, MapSummary) else summary.cleanup.describe_steps()
    fit_version = model.fit_metadata.get("version", VERSION)
    return lines | {
        "Afterwards": " ".join(f"{step}." for step in steps),
        "Small patches": summary.describe_undersized(),
        "Software": f"rsclass {VERSION}"
        + (f"; the model is from {fit_version}" if fit_version != VERSION else ""),
    }


def _describe_scenes(summary: Summary, grid: Grid) -> dict[str, str]:
    crs_match = re.search(r'"([^"]+)"', grid.crs.wkt) if grid.crs else None
    crs_name = crs_match[1] if crs_match else "no CRS"
    if isinstance(summary, BatchSummary):
        return {
            "Scenes": format_count(summary.scenes, "scene", "scenes") + ", with one model",
            "Dates": " to ".join(dict.fromkeys(summary.dates)) or "not recorded in the inputs",
            "Overview": crs_name if grid.crs else "a thumbnail of each map",
        }
    assert isinstance(summary, MapSummary)
    lines = {
        "Scene": summary.origin.name,
        "Date": summary.origin.date or "not recorded in the input",
    }
    if isinstance(summary, ChangeSummary):
        lines = dict(zip(("Before", "After"), summary.labels))
    return lines | {"Grid": f"{grid.width:,} x {grid.height:,} pixels, {crs_name}"}


def _describe_model(model: Model) -> str:
    fitting, count = model.fit_metadata, len(model.centres)
    if not model.projection:
        details = [
            f"k-means with {format_count(count, 'cluster', 'clusters')}",
            f"{model.metric.name} distance",
            f"normalisation {model.normaliser.method}",
        ]
    else:
        source = "training data" if "validation" in fitting else "the built-in cover classifier"
        details = [f"nearest of {count} class centres, learnt from {source}"]
    settings = ("algorithm", "init", "restarts", "seed")
    details += [f"{key} {fitting[key]}" for key in settings if key in fitting]
    if isinstance(sample_size := fitting.get("sample"), int):
        details.append(f"fitted on {format_count(sample_size, 'pixel', 'pixels')}")
    return ", ".join(details)


def _format_inputs(names: Sequence[str]) -> str:
    """List a few files, or count many and name their common prefix."""
    if len(names) <= _MAX_LISTED_INPUTS:
        return ", ".join(names)
    prefix = os.path.commonprefix(list(names))  # ruff: ignore[RUF071] names, not paths
    if len(prefix) >= _MIN_PREFIX_LENGTH:
        return f"{len(names):,} files named {prefix}*"
    return f"{', '.join(names[:_MAX_LISTED_INPUTS])} and {len(names) - _MAX_LISTED_INPUTS:,} more"


def _iter_flags(group: Any) -> Iterator[str]:
    defaults = type(group)()
    for option in fields(group):
        value, default = getattr(group, option.name), getattr(defaults, option.name)
        if _format_value(value) != _format_value(default):
            flag = _FLAGS.get(option.name, f"--{option.name.replace('_', '-')}")
            is_path = option.name in ("mask", "aoi", "init", "train")
            yield flag if value is True else f"{flag} {_format_value(value, is_path)}"


def _format_value(value: object, is_path: bool = False) -> str:
    if isinstance(value, str | os.PathLike):
        return get_base_name(os.fspath(value)) if is_path else redact_url(str(value))
    if isinstance(value, Mapping):
        return ",".join(f"{key}={_format_value(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ",".join(_format_value(item, is_path) for item in value)
    if isinstance(value, Number):
        return str(value).removesuffix(".0")
    return "" if value is None else f"({type(value).__name__})"
