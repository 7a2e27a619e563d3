"""The classes of a map: their values, names, covers and colours."""

import colorsys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from rsclass.landcover.covers import LOW_CONFIDENCE_THRESHOLD, Cover
from rsclass.landcover.palette import build_palette
from rsclass.util.text import sanitise_text

_SWATCH_HTML = '<span style="display:inline-block;width:2em;height:1em;background:{}"></span>'
_ALIGN_LEFT = ' style="text-align:left"'


@dataclass(frozen=True)
class MapClass:
    """One class of a map."""

    value: int  # the pixel value
    name: str
    cover: Cover
    confidence: float  # in `cover`, from 0 to 1
    color: str  # "#rrggbb"

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", sanitise_text(self.name) or f"Class {self.value}")
        object.__setattr__(self, "color", self.color.lower())

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.color[1:])
        return red, green, blue

    @property
    def is_doubtful(self) -> bool:
        """Whether the class has a low-confidence name. A class that is only numbered has none."""
        is_named = self.cover != Cover.UNKNOWN or self.confidence > 0
        return is_named and self.confidence < LOW_CONFIDENCE_THRESHOLD

    def to_json(self) -> dict[str, Any]:
        """Return the class as it appears in model files and --json output."""
        return {
            "value": self.value,
            "name": self.name,
            "cover": self.cover.label,
            "confidence": self.confidence,
            "color": self.color,
        }


@dataclass(frozen=True)
class Legend:
    """Classes in ascending order of value. It never includes 0, the nodata value."""

    classes: tuple[MapClass, ...]
    has_automatic_names: bool = True  # False after the user has reviewed the names

    def __iter__(self) -> Iterator[MapClass]:
        return iter(self.classes)

    def __len__(self) -> int:
        return len(self.classes)

    def _repr_html_(self) -> str:
        return render_class_table("Legend", (), [(entry, ()) for entry in self])

    @classmethod
    def from_clusters(cls, covers: Sequence[Cover], confidences: Sequence[float]) -> "Legend":
        """Create a class for each cluster. Clusters must be sorted by cover, then brightness."""
        is_unnamed = all(cover == Cover.UNKNOWN for cover in covers)
        classes = []
        for index, (cover, confidence) in enumerate(zip(covers, confidences)):
            rank, count = index - covers.index(cover), covers.count(cover)
            if is_unnamed:
                name, color = f"Class {index + 1}", generate_distinct_color(index)
            else:
                name = cover.label.capitalize() + (f" {rank + 1}" if count > 1 else "")
                color = compute_shade(cover.color, rank, count)
            classes.append(MapClass(index + 1, name, cover, round(float(confidence), 2), color))
        return cls(tuple(classes))

    def merge_by_cover(self, weights: Sequence[float]) -> "Legend":
        """Return a legend with one class per cover, with the weighted mean of the confidences."""
        classes = []
        for cover in sorted({entry.cover for entry in self}):
            # The tiny weight avoids division by zero for a cover without pixels.
            members = [(c, weight or 1e-12) for c, weight in zip(self, weights) if c.cover == cover]
            weighted_sum = sum(entry.confidence * weight for entry, weight in members)
            confidence = round(float(weighted_sum / sum(weight for _, weight in members)), 2)
            name = cover.label.capitalize()
            classes.append(MapClass(int(cover), name, cover, confidence, cover.color))
        return Legend(tuple(classes), self.has_automatic_names)


def compute_shade(color: str, rank: int, count: int) -> str:
    """Return shade number `rank` of `count` shades of `color`, where 0 is the darkest."""
    if count == 1:
        return color
    hue, lightness, saturation = colorsys.rgb_to_hls(*(c / 255 for c in bytes.fromhex(color[1:])))
    lightness_range = min(0.44, 0.11 * count)
    min_lightness = min(max(0.14, lightness - lightness_range / 2), 0.92 - lightness_range)
    return _format_hex_color(hue, min_lightness + lightness_range * rank / (count - 1), saturation)


def generate_distinct_color(index: int) -> str:
    """Return colour `index` of a sequence in which each is the furthest from all earlier ones."""
    palette = build_palette()
    return palette[index % len(palette)]


def _format_hex_color(hue: float, lightness: float, saturation: float) -> str:
    channels = colorsys.hls_to_rgb(hue, lightness, saturation)
    # A tie rounds up despite rounding errors, as in the report's rules.js.
    return "#" + bytes(round(255 * channel + 1e-9) for channel in channels).hex()


def render_class_table(
    title: str,
    columns: Sequence[str],
    rows: Iterable[tuple[MapClass, Sequence[str]]],
    footnotes: Sequence[str] = (),
) -> str:
    """Render an HTML table for notebooks. Each row is a class and its cells for `columns`."""
    head = "".join(f"<th>{escape(column)}</th>" for column in ("Confidence", *columns))
    body = "".join(
        f"<tr><td>{entry.value}</td><td>{_SWATCH_HTML.format(escape(entry.color))}</td>"
        f"<td{_ALIGN_LEFT}>{escape(entry.name)}{' ?' if entry.is_doubtful else ''}</td>"
        + "".join(f"<td>{escape(cell)}</td>" for cell in (f"{entry.confidence:.2f}", *cells))
        + "</tr>"
        for entry, cells in rows
    )
    return (
        # The CSS classes stop MathJax from parsing dollar signs in a name as a formula.
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(title)}</strong></p>'
        f"<table><thead><tr><th>Value</th><th></th><th{_ALIGN_LEFT}>Class</th>{head}</tr></thead>"
        f"<tbody>{body}</tbody></table><p><small>{escape(' '.join(footnotes))}</small></p></div>"
    )
