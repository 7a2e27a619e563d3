"""Serialise the settings of a batch, and decide whether a run can resume an earlier one."""

import contextlib
import json
import os
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.errors import OptionError, OutputError
from rsclass.io.manifest import BatchManifest, compute_digest, compute_file_digest
from rsclass.io.paths import get_base_name
from rsclass.kmeans.settings import PARAMETERS
from rsclass.model import Model
from rsclass.model.model import serialise_model
from rsclass.options import DEFAULT_CLUSTER_COUNT, FitOptions, Options, ReadOptions
from rsclass.pipeline.fit import build_kmeans_settings

MODEL_FILE = "model.json"
_REMEDY = "Pass --overwrite to start again, or use another output directory."


def serialise_settings(options: Options, has_explicit_model: bool) -> dict[str, Any]:
    """Return the `settings` of batch.json: the options that affect the maps.

    Defaults are omitted, so that adding an option does not invalidate existing batches.
    """
    read, fit = _normalise_read_options(options.read), _normalise_fit_options(options.fit)
    values = _serialise_options(replace(options, read=read, fit=fit))
    defaults = _serialise_options(Options())
    non_default = {key: value for key, value in values.items() if value != defaults[key]}
    return {"model": "given" if has_explicit_model else "fitted", **non_default}


def _serialise_options(options: Options) -> dict[str, Any]:
    """Omit the options that only select scenes or output files, and the run options."""
    read, write = options.read, options.write
    return _to_json_value(
        {
            "bands": read.bands,
            "band_names": read.band_names,
            "sensor": read.sensor,
            "scale": read.scale,
            "offset": read.offset,
            "nodata": read.nodata,
            "mask": read.mask,
            "aoi": read.aoi,
            "bounds": read.bounds,
            "resolution": read.resolution,
            "keep_clouds": read.keep_clouds,
            "cloud_buffer": read.cloud_buffer,
            "stack": read.stack,
            **_serialise_fit_options(options.fit),
            "majority": write.majority,
            "min_area": write.min_area,
            "distance_map": write.distance_map,
            "confidence_map": write.confidence_map,
            "image": write.image,
            "cog": write.cog,
            "co": write.co,
        }
    )


def _serialise_fit_options(fit: FitOptions) -> dict[str, Any]:
    return {
        "k": fit.k,
        "seed": fit.seed,
        "normalize": fit.normalize,
        "sample": fit.sample,
        "merge": fit.merge,
        "algorithm": fit.algorithm,
        "init": fit.init,
        "metric": fit.metric,
        "restarts": fit.restarts,
        "params": fit.params,
        "train": None if fit.train is None else _identify_training_data(fit.train),
        "field": fit.field,
        "crs": fit.crs,
    }


def _identify_training_data(source: Any) -> str:
    """Return a name and a digest of the content, so that edited labels prevent a resume."""
    from rsclass.reference import list_reference_files

    if not isinstance(source, str | os.PathLike):
        return f"{type(source).__name__} {compute_digest(pickle.dumps(source))}"
    paths = filter(Path.is_file, map(Path, list_reference_files(source)))
    digests = "".join(map(compute_file_digest, paths))
    return f"{get_base_name(os.fspath(source))} {compute_digest(digests.encode())}"


def _normalise_read_options(read: ReadOptions) -> ReadOptions:
    """Reduce paths and URLs to file names, which omits credentials.

    The content of those files is covered by each scene's input signature.
    """
    return replace(
        read,
        bands=read.bands and [str(band).strip() for band in read.bands],
        mask=sorted(get_base_name(os.fspath(mask)) for mask in read.masks) or None,
        aoi=read.aoi and get_base_name(os.fspath(read.aoi)),
    )


def _normalise_fit_options(fit: FitOptions) -> FitOptions:
    """Convert names and numbers to canonical form, and unset the options that equal a default."""
    settings, resolved = build_kmeans_settings(Options(fit=fit)), _resolve_dependent_options(fit)
    params = {
        name: value
        for name, value in settings.params.items()
        if _to_json_value(value) != PARAMETERS[name].default
    }
    fit = replace(
        fit, algorithm=settings.algorithm, init=settings.init, metric=settings.metric, params=params
    )
    if not settings.can_infer_k:
        del resolved["k"]  # without k, the classes are covers, so any k is significant
    for name, value in resolved.items():
        candidate = replace(fit, **{name: None})  # type: ignore[arg-type]
        with contextlib.suppress(OptionError):  # another option requires this one
            if _resolve_dependent_options(candidate)[name] == value:
                fit = candidate
    return fit


def _resolve_dependent_options(fit: FitOptions) -> dict[str, Any]:
    """Return the effective value of each option whose default depends on the others."""
    settings = build_kmeans_settings(Options(fit=fit))
    return {
        "metric": settings.metric,
        "algorithm": settings.algorithm,
        "init": settings.init,
        "k": settings.k,
    }


def _to_json_value(value: Any) -> Any:
    """Return `value` as it is after a JSON round trip. A function is represented by its name."""

    def convert_object(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        return os.fspath(item) if isinstance(item, os.PathLike) else item.__qualname__

    return json.loads(json.dumps(value, default=convert_object), parse_constant=str)


def load_resumable_model(
    manifest: BatchManifest, settings: dict[str, Any], explicit_model: Model | None
) -> Model | None:
    """Load the batch's model, if it has one. Raise OutputError if this run is incompatible."""
    if manifest.settings is None:
        return None
    directory, model = manifest.output_directory, load_stored_model(manifest, MODEL_FILE)
    keys = settings.keys() | manifest.settings.keys()
    if explicit_model:
        if len(manifest.groups) > 1 or serialise_model(explicit_model) != serialise_model(model):
            raise OutputError(f"{directory}: its maps were made with another model. {_REMEDY}")
        keys -= {"model", *_serialise_fit_options(FitOptions())}  # irrelevant for an equal model
    elif settings.get("k") == DEFAULT_CLUSTER_COUNT and _has_default_clusters(
        manifest.settings, model
    ):
        keys.remove("k")
    changes = [
        _describe_change(key, manifest.settings.get(key), settings.get(key))
        for key in sorted(keys)
        if manifest.settings.get(key) != settings.get(key)
    ]
    if changes:
        raise OutputError(
            f"{directory}: its maps were made with other options ({'; '.join(changes)}). {_REMEDY}"
        )
    return model


def load_stored_model(manifest: BatchManifest, file_name: str) -> Model:
    """Load one of the batch's models. Raise OutputError if it is missing or modified."""
    path = manifest.output_directory / file_name
    if not path.is_file() or compute_file_digest(path) not in manifest.files.get(file_name, ()):
        raise OutputError(f"{path}: it is not the model that this batch was made with. {_REMEDY}")
    return Model.load(path)


def _has_default_clusters(settings: dict[str, Any], model: Model) -> bool:
    """Return whether a batch has no -k, and yet a class for each of the default spectral clusters.

    That applies to bands without roles, and to every batch of version 0.1.
    """
    is_spectral = not model.projection and len(model.legend) == len(model.centres)
    return is_spectral and not settings.keys() & {"k", "merge"}


def _describe_change(key: str, old_value: Any, new_value: Any) -> str:
    flag = {"k": "-k", "params": "--param"}.get(key, f"--{key.replace('_', '-')}")
    old, new = ("the default" if value is None else value for value in (old_value, new_value))
    return f"{flag} was {old}, and is now {new}"


def compute_batch_digest(manifest: BatchManifest, model_file: str) -> str:
    """Hash the settings and the model, to identify the journal records that were made with them."""
    content = [manifest.settings, manifest.files[model_file]]
    return compute_digest(json.dumps(content, sort_keys=True).encode())
