"""The attributes that describe the classes of a DataArray."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

MODEL_ATTRIBUTE = "model_json"


class TextList(list[str]):
    """A list of strings that every NetCDF backend can store as an attribute.

    NetCDF 3 has no string arrays. xarray converts its attributes with `np.atleast_1d`, for which
    this list returns the bytes of its JSON form.
    """

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.atleast_1d and len(args) == 1:
            return np.frombuffer(json.dumps(self).encode(), np.int8)
        return function.__wrapped__(*args, **kwargs)


def build_class_attributes(
    values: Sequence[int], names: Sequence[str], colors: Sequence[str]
) -> dict[str, Any]:
    """Return the legend as lists, and as the flag attributes of the CF conventions."""
    # CF allows letters, digits and _-.+@ in a meaning.
    meanings = (re.sub(r"[^\w.+@-]+", "_", name).strip("_") or "_" for name in names)
    return {
        "class_values": list(values),
        "class_names": TextList(names),
        "class_colors": TextList(colors),
        "flag_values": np.array(values, np.uint8),
        "flag_meanings": " ".join(meanings),
    }


def parse_class_attributes(attrs: Mapping[str, Any]) -> tuple[dict[int, str], dict[int, str]]:
    """Return the names and the colours by class value. Either may be empty."""
    values = np.ravel(attrs.get("class_values", attrs.get("flag_values", [])))
    class_values = values.astype(int).tolist() if values.dtype.kind in "iuf" else []
    meanings = [word.replace("_", " ") for word in str(attrs.get("flag_meanings", "")).split()]
    names = _parse_texts(attrs.get("class_names", meanings))
    colors = _parse_texts(attrs.get("class_colors", []))
    return dict(zip(class_values, names)), dict(zip(class_values, colors))


def _parse_texts(attribute: Any) -> list[str]:
    """Invert the storage of a TextList: a list, the bytes of its JSON form, or its only item."""
    if isinstance(attribute, np.ndarray) and attribute.dtype == np.int8:
        return json.loads(attribute.tobytes())
    return [attribute] if isinstance(attribute, str) else list(map(str, attribute))
