"""The model file's path, and the serialisers and validating parsers of its JSON sections.

A parser raises ValueError for invalid content, which `parse_model` converts to a ModelError.
"""

import math
import re
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from rsclass.bands.band import Band
from rsclass.errors import ModelError, OptionError
from rsclass.features.context import MAX_RADIUS, Context
from rsclass.features.normalise import Normaliser
from rsclass.features.projection import Projection
from rsclass.kmeans import Metric
from rsclass.landcover.covers import COVERS_BY_LABEL
from rsclass.landcover.legend import Legend, MapClass
from rsclass.limits import MAX_BANDS, MAX_CLASSES, MAX_MODEL_BYTES
from rsclass.model.confidence import ConfidenceModel
from rsclass.model.split import Split
from rsclass.options import NORMALIZATIONS
from rsclass.util.paths import StrPath
from rsclass.util.validation import require_path

FORMAT_VERSION = 3  # the newest; each model is written in the oldest format that can hold it
NUMBER_TYPES = (int, float)
MAX_MAGNITUDE = 1e100  # far above any fitted value, and its square is still finite


def validate_model_path(output: StrPath) -> Path:
    """Require the suffix .json, so that --overwrite cannot replace a map or a scene."""
    require_path("output", output)
    if Path(output).suffix.lower() != ".json":
        raise OptionError(f"{output}: the model is JSON, so its name must end in .json.")
    return Path(output)


def read_model_file(path: StrPath) -> bytes:
    require_path("model", path)  # `open` would treat an integer as a file descriptor
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise ModelError(f"{path}: cannot be read: {error.strerror}.") from error
    if len(content) > MAX_MODEL_BYTES:
        raise ModelError(f"{path}: over {MAX_MODEL_BYTES >> 20} MB, so it is not a model file.")
    return content


def serialise_band(band: Band) -> dict[str, Any]:
    """Omit scale and offset: they describe how one scene is stored, not what the band measures."""
    return {
        "name": band.name,
        "number": band.number,
        "role": band.role,
        "wavelength": band.wavelength,
        "units": band.units,
        "named": band.is_named,
    }


def parse_bands(document: Any, input_band_count: int) -> tuple[Band, ...]:
    bands = tuple(
        Band(
            name=get_field(entry, "name", str),
            number=get_field(entry, "number", int),
            role=get_field(entry, "role", str, NoneType),
            wavelength=get_field(entry, "wavelength", *NUMBER_TYPES, NoneType),
            units=get_field(entry, "units", str, NoneType),
            is_named=get_field(entry, "named", bool),
        )
        for entry in get_field(document, "bands", list)
    )
    require(1 <= len(bands) <= MAX_BANDS, f"it has {len(bands)} bands; expected 1 to {MAX_BANDS}")
    require(
        all(1 <= band.number <= input_band_count for band in bands),
        f"a band number is out of range; expected 1 to {input_band_count}",
    )
    return bands


def count_centres(document: Any, split_centre_count: int = 0) -> int:
    count = len(get_field(document, "centres", list)) - split_centre_count
    require(1 <= count <= MAX_CLASSES, f"it has {count} centres; expected 1 to {MAX_CLASSES}")
    return count + split_centre_count


def serialise_split(split: Split) -> dict[str, Any]:
    return {
        "parents": split.parents.tolist(),
        "normaliser": serialise_normaliser(split.normaliser),
        "metric": split.metric.to_json(),
        "centres": split.centres.tolist(),
    }


def parse_splits(document: Any, band_count: int) -> tuple[Split, ...]:
    splits = []
    for section in get_field(document, "splits", list):
        parents = get_field(section, "parents", list)
        cluster_indices = range(len(get_field(document, "centres", list)))
        is_valid = all(type(index) is int and index in cluster_indices for index in parents)
        require(is_valid, "'parents' is not a list of cluster indices")
        splits.append(
            Split(
                np.array(parents, int),
                parse_normaliser(section, band_count),
                Metric.from_json(get_field(section, "metric", object), band_count),
                get_array(section, "centres", count_centres(section), band_count),
            )
        )
    return tuple(splits)


def serialise_normaliser(normaliser: Normaliser) -> dict[str, Any]:
    return {
        "method": normaliser.method,
        "centre": normaliser.centre.tolist(),
        "weight": normaliser.weight.tolist(),
    }


def parse_normaliser(document: Any, band_count: int) -> Normaliser:
    section = get_field(document, "normaliser", dict)
    method = get_field(section, "method", str)
    require(method in NORMALIZATIONS, f"'method' is not one of {', '.join(NORMALIZATIONS)}")
    return Normaliser(
        method, get_array(section, "centre", band_count), get_array(section, "weight", band_count)
    )


def serialise_projection(projection: Projection) -> dict[str, Any]:
    context = projection.context
    return {
        "context": {
            "mean_bands": list(context.mean_bands),
            "texture_bands": list(context.texture_bands),
            "radius_m": context.radius_metres,
            "radius_pixels": context.radius_pixels,
            "normaliser": serialise_normaliser(projection.context_normaliser),
        },
        "matrix": projection.matrix.tolist(),
        "offset": projection.offset.tolist(),
        "contrast": projection.contrast,
    }


def parse_projection(document: Any, band_count: int) -> Projection:
    section = get_field(document, "projection", dict)
    context_section = get_field(section, "context", dict)
    context = _parse_context(context_section, band_count)
    feature_count = len(get_field(section, "offset", list))
    require(1 <= feature_count <= MAX_BANDS, f"'offset' is not 1 to {MAX_BANDS} numbers")
    contrast = get_field(section, "contrast", *NUMBER_TYPES)
    require(1e-6 <= contrast <= 1e6, "'contrast' is out of range")
    return Projection(
        context,
        parse_normaliser(context_section, context.channel_count),
        get_array(section, "matrix", feature_count, band_count + context.channel_count),
        get_array(section, "offset", feature_count),
        float(contrast),
    )


def _parse_context(section: Any, band_count: int) -> Context:
    def parse_band_indices(key: str) -> tuple[int, ...]:
        indices = get_field(section, key, list)
        is_valid = all(type(index) is int and 0 <= index < band_count for index in indices)
        require(is_valid and len(indices) <= band_count, f"'{key}' is not a list of band indices")
        return tuple(indices)

    metres = get_field(section, "radius_m", *NUMBER_TYPES, NoneType)
    pixels = get_field(section, "radius_pixels", int)
    require(metres is None or 0 < metres <= MAX_MAGNITUDE, "'radius_m' is out of range")
    require(0 <= pixels <= MAX_RADIUS, f"'radius_pixels' is out of range 0 to {MAX_RADIUS}")
    return Context(
        parse_band_indices("mean_bands"), parse_band_indices("texture_bands"), metres, pixels
    )


def serialise_confidence(confidence: ConfidenceModel) -> dict[str, Any]:
    return {"intercepts": confidence.intercepts.tolist(), "slope": confidence.slope}


def parse_confidence(document: Any, cluster_count: int) -> ConfidenceModel:
    section = get_field(document, "confidence", dict)
    slope = float(get_field(section, "slope", *NUMBER_TYPES))
    return ConfidenceModel(get_array(section, "intercepts", cluster_count), slope)


def parse_legend(document: Any) -> Legend:
    entries = map(_parse_map_class, get_field(document, "legend", list))
    classes = tuple(sorted(entries, key=lambda entry: entry.value))
    require(len({entry.value for entry in classes}) == len(classes), "a class value is duplicated")
    return Legend(classes, get_field(document, "automatic_names", bool))


def _parse_map_class(entry: Any) -> MapClass:
    value, cover = get_field(entry, "value", int), get_field(entry, "cover", str)
    color = get_field(entry, "color", str)
    confidence = get_field(entry, "confidence", *NUMBER_TYPES)
    require(1 <= value <= MAX_CLASSES, f"class {value} is out of range 1 to {MAX_CLASSES}")
    require(cover in COVERS_BY_LABEL, f"the cover of class {value} is unknown")
    require(bool(re.fullmatch("#[0-9a-fA-F]{6}", color)), f"class {value} has no #rrggbb colour")
    require(0 <= confidence <= 1, f"class {value} has confidence {confidence}; expected 0 to 1")
    return MapClass(value, get_field(entry, "name", str), COVERS_BY_LABEL[cover], confidence, color)


def require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def get_field(section: Any, key: str, *allowed_types: type) -> Any:
    """Return `section[key]`, which must have one of `allowed_types` and not be NaN or infinite."""
    require(isinstance(section, dict) and key in section, f"'{key}' is missing")
    value = section[key]
    is_finite = not isinstance(value, float) or math.isfinite(value)
    require(isinstance(value, allowed_types) and is_finite, f"'{key}' has an invalid type or value")
    return value


def get_array(section: Any, key: str, *shape: int) -> np.ndarray:
    """Return `section[key]` as a float64 array, which must have `shape`."""
    array = np.array(get_field(section, key, list), object)
    is_valid = array.shape == shape and all(type(value) in NUMBER_TYPES for value in array.flat)
    require(is_valid, f"'{key}' is not {' x '.join(map(str, shape))} numbers")
    require(bool((abs(array.astype(float)) <= MAX_MAGNITUDE).all()), f"'{key}' is out of range")
    return array.astype(float)
