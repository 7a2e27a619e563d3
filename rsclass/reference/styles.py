"""The names, codes and colours that reference data declares for its classes."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rsclass.landcover.covers import Cover
from rsclass.maps.legend_csv import parse_color
from rsclass.reference.classes import format_label, is_one_to_one
from rsclass.util.text import normalise_name

log = logging.getLogger("rsclass")

_PREFIX = "(class|cover|landcover|landuse|lc|lulc|label|c|mc|grid|pixel)?"
_CODE_FIELD_PATTERN = re.compile(f"{_PREFIX}(code|value|val|id|num|number|no)|class|label|dn")
_NAME_FIELD_PATTERN = re.compile(
    f"{_PREFIX}(name|info|label|desc|description|type)|class|cover|landcover|landuse"
)
_COLOR_FIELD_PATTERN = re.compile(f"{_PREFIX}(hex|fill)?(colou?r|hex|rgb|fill)(code|hex)?")


class ClassStyle(NamedTuple):
    name: str
    code: float | None = None
    color: str | None = None  # "#rrggbb"
    cover: Cover | None = None


def extract_styles(
    attributes: Mapping[str, Any], class_field: str, class_names: Sequence[str]
) -> dict[str, ClassStyle]:
    """Return the style of each class, from the fields that have one value for each class."""
    keys = [normalise_name(format_label(cell)) for cell in attributes[class_field]]
    names_by_key = {normalise_name(name): name for name in class_names}
    rows = [row for row, key in enumerate(keys) if key in names_by_key]
    labels = [names_by_key[keys[row]] for row in rows]

    def find_field(pattern: re.Pattern[str], is_numeric: bool) -> dict[str, str]:
        """Return the cells by class of the first such field that identifies the classes."""
        for field, column in attributes.items():
            key = normalise_name(field)
            # With one feature for each class, a feature's identifier is one-to-one too.
            is_identifier = key in ("id", "no") and len(rows) == len(names_by_key)
            if field == class_field or is_identifier or not pattern.fullmatch(key):
                continue
            cells = (_format_code(column[row]) for row in rows)
            pairs = {(label, cell) for label, cell in zip(labels, cells) if cell}
            if not pairs or any(cell.isdecimal() != is_numeric for _, cell in pairs):
                continue
            if len(pairs) == len(class_names) and is_one_to_one(*zip(*pairs)):
                return dict(pairs)
            if key.endswith("code"):
                log.warning(
                    f"The field {field!r} does not have one distinct code for each class of "
                    f"{class_field!r}, so it is ignored. Check the spelling of the classes."
                )
        return {}

    codes = {name: _format_code(name) for name in class_names}
    if all(code.isdecimal() for code in codes.values()):
        names = find_field(_NAME_FIELD_PATTERN, False)
    else:
        names, codes = {}, find_field(_CODE_FIELD_PATTERN, True)
    colors = extract_colors(attributes, dict(zip(rows, labels)))
    return {
        name: ClassStyle(
            names.get(name, name), int(codes[name]) if codes else None, colors.get(name)
        )
        for name in class_names
    }


def extract_colors(columns: Mapping[str, Any], labels_by_row: Mapping[int, Any]) -> dict[Any, str]:
    """Return the first colour of each label, from a colour column or from red, green and blue."""
    by_key = {normalise_name(name): cells for name, cells in columns.items()}
    sources = [[cells] for key, cells in by_key.items() if _COLOR_FIELD_PATTERN.fullmatch(key)]
    for keys in ("red", "green", "blue"), ("r", "g", "b"):
        if by_key.keys() >= set(keys):
            channels = [by_key[key] for key in keys]
            # Columns that vary within a class are band values.
            triples = {(label, *(c[row] for c in channels)) for row, label in labels_by_row.items()}
            if len(triples) == len(set(labels_by_row.values())):
                sources.append(channels)
    colors: dict[Any, str] = {}
    for source in sources:
        for row, label in labels_by_row.items():
            if label not in colors:
                text = ",".join(format_label(cells[row]) for cells in source)
                if color := parse_color(text):
                    colors[label] = color
    return colors


def _format_code(cell: Any) -> str:
    """Convert a cell to text. A table's "80.0" becomes "80"."""
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", format_label(cell))
