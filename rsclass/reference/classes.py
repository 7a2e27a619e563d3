"""The classes of reference data, and the field that holds them."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rsclass.errors import TableError
from rsclass.io.vector import KML_FOLDER_FIELD
from rsclass.limits import MAX_CLASSES
from rsclass.util.paths import StrPath
from rsclass.util.text import normalise_name, sanitise_text

log = logging.getLogger("rsclass")

_STANDARD_CLASS_FIELDS = ("reference", "class", "classname", "label", "cover", "landcover")
_CLASS_FIELD_PATTERN = re.compile("class|label|cover|landuse|lulc|categor|truth")
# Identifiers, the rendering attributes of KML, and the metadata of field apps and GPS receivers.
_IGNORED_FIELD_PATTERN = re.compile(
    r"_?(id|fid|objectid|globalid|uuid|index|system:index|instanceid|key|tessellate|extrude"
    r"|visibility|draworder|icon|altitudemode|start|begin|end|today|(submission)?(date|time)"
    r"|timestamp|deviceid|ele|.*(altitude|accuracy|precision))"
)
_COLOR_FIELD_PATTERN = re.compile("colou?r|^(hex|rgb|fill|red|green|blue)$")
_TRUTH_FIELD_PATTERN = re.compile("truth|^reference")
_DITTO_MARK = re.compile(
    r"""-?\s*(["“”„″〃]{1,2}|''|,,)\s*-?|ditto|do\.|idem|same as above""", re.IGNORECASE
)
# Matches normalised labels. ArcGIS writes -1 for a point that has not been labelled.
_PLACEHOLDER = re.compile(
    r"[\W_]+|-(1|9+|32768)(\.0+)?|9{3,}|#?n[./]?a|nan|<?null>?|nodata|tb[cd]|todo|unknown|unsure"
    r"|unlabell?ed|unclassified|not(yet)?(labell?ed|visited|assessed)|#[a-z/0]+[!?]"
)
_SEVERITY_LEVELS = frozenset({"low", "light", "minor", "moderate", "high", "severe"})


def infer_class_field(path: StrPath, fields: Mapping[str, Collection[Any]]) -> str:
    """Return the name of the field that holds the class. Raise TableError if it is ambiguous."""
    if not fields:
        raise TableError(f"{path}: it has coordinates, but no classes. Add a field named class.")
    # ODK and KoboToolbox put the name of a question's group before a slash.
    keys = {name: normalise_name(name.rpartition("/")[2]) for name in fields}
    candidates = [name for name in fields if keys[name] in _STANDARD_CLASS_FIELDS]
    other_fields = [
        name
        for name, cells in fields.items()
        if name not in candidates
        and not _IGNORED_FIELD_PATTERN.fullmatch(keys[name])
        and any(map(format_label, cells))
    ]
    class_like_fields = [name for name in other_fields if _CLASS_FIELD_PATTERN.search(keys[name])]
    if candidates:
        candidates += class_like_fields
    elif not class_like_fields and _has_class_folders(fields):
        candidates = [KML_FOLDER_FIELD]
    else:
        truth_fields = [name for name in other_fields if _TRUTH_FIELD_PATTERN.search(keys[name])]
        candidates = truth_fields or other_fields
    if len(candidates) > 1:
        candidates = _find_name_field({name: fields[name] for name in candidates}) or candidates
    if len(candidates) != 1:
        raise TableError(
            f"{path}: the class field is ambiguous. Set --field to one of: {', '.join(fields)}."
        )
    log.info(f"{path}: the classes are read from the field {candidates[0]!r}.")
    return candidates[0]


def is_one_to_one(first: Sequence[str], second: Sequence[str]) -> bool:
    """Test whether two columns divide the rows into the same groups."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second)))


def _find_name_field(fields: Mapping[str, Collection[Any]]) -> list[str]:
    """Return the field of class names, in a list, if the others are their codes and colours."""
    columns = {
        name: [normalise_name(format_label(cell)) for cell in cells]
        for name, cells in fields.items()
        if not _COLOR_FIELD_PATTERN.search(normalise_name(name))
    }
    names = [name for name, cells in columns.items() if not "".join(cells).isdecimal()]
    if len(names) != 1 or not all(is_one_to_one(columns[names[0]], c) for c in columns.values()):
        return []
    # Unless a name is repeated or the field is named for classes, it may identify features.
    cells = columns[names[0]]
    is_class = len(set(cells)) < len(cells) or _CLASS_FIELD_PATTERN.search(names[0].lower())
    return names if is_class else []


def _has_class_folders(fields: Mapping[str, Collection[Any]]) -> bool:
    """Test for KML folders, unless repeated placemark names suggest other classes."""
    if KML_FOLDER_FIELD not in fields or "Name" not in fields:
        return False
    names, folders = (
        [normalise_name(format_label(cell)) for cell in fields[field]]
        for field in ("Name", KML_FOLDER_FIELD)
    )
    name_counts = Counter(
        name
        for name, folder in zip(names, folders)
        if name != folder and name.isalpha() and not name.startswith("untitled")
    )
    return all(count == 1 for count in name_counts.values())


def resolve_ditto_marks(labels: Iterable[str]) -> list[str]:
    """Replace each ditto mark with the label above it."""
    resolved: list[str] = []
    for label in labels:
        resolved.append(resolved[-1] if resolved and _DITTO_MARK.fullmatch(label) else label)
    return resolved


def is_placeholder(label: Any) -> bool:
    """Test for a label, such as -1, NA or ?, that stands for no class."""
    return bool(_PLACEHOLDER.fullmatch(normalise_name(format_label(label))))


def encode_feature_labels(path: StrPath, labels: Iterable[Any]) -> tuple[list[str], np.ndarray]:
    """Encode as `encode_labels` does, with -1 for placeholders too, which are reported."""
    texts = [format_label(label) for label in labels]
    counts = Counter(texts)
    # "None" is a class only on a scale of severity, as of a burn.
    is_none_a_class = not _SEVERITY_LEVELS.isdisjoint(map(normalise_name, counts))
    placeholders = {
        text: count
        for text, count in counts.items()
        if is_placeholder(text) or (text.casefold() == "none" and not is_none_a_class)
    }
    if placeholders:
        listing = ", ".join(f"{text!r} ({count})" for text, count in placeholders.items())
        log.warning(f"{path}: placeholders are treated as unlabelled: {listing}.")
    return encode_labels(path, ("" if text in placeholders else text for text in texts))


def encode_labels(path: StrPath, labels: Iterable[Any]) -> tuple[list[str], np.ndarray]:
    """Return the class names, and each label's index among them (-1 for an empty label).

    Labels that differ only in case or punctuation are one class, in its most frequent spelling.
    """
    texts = [format_label(label) for label in labels]
    spellings: dict[str, str] = {}
    for text, _ in Counter(filter(None, texts)).most_common():
        spellings.setdefault(normalise_name(text), text)
    if not spellings:
        raise TableError(f"{path}: no row has a class. Fill in the classes, or set --field.")
    validate_class_count(path, len(spellings))
    # Names sort alphabetically, followed by integers in numeric order.
    keys = sorted(spellings, key=lambda key: (len(key) if key.isdecimal() else 0, key))
    index_by_key = {key: index for index, key in enumerate(keys)}
    class_indices = [index_by_key[normalise_name(text)] if text else -1 for text in texts]
    return [spellings[key] for key in keys], np.array(class_indices, int)


def validate_class_count(path: StrPath, class_count: int) -> None:
    if class_count > MAX_CLASSES:
        raise TableError(
            f"{path}: it has at least {class_count:,} distinct values; expected at most "
            f"{MAX_CLASSES} classes. Check that the raster or the --field holds classes."
        )


def format_label(label: Any) -> str:
    """Convert a cell to text. None and NaN become "", and 3.0 becomes "3"."""
    if label is None or label != label:
        return ""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return sanitise_text(str(label))
