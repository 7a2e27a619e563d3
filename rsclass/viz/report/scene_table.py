"""The tables of a batch's report: its scenes, and those that failed."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote

from rsclass.io.paths import get_base_name
from rsclass.maps.cloud_cover import compute_cloud_fraction, list_obscuring_values
from rsclass.maps.statistics import MapStatistics
from rsclass.maps.summary import BatchSummary, format_hectares
from rsclass.viz.report.markup import escape_text
from rsclass.viz.report.method import redact_directories

MAX_ROW_COUNT = 1000  # of each table; the CSV files have every row


class SceneRow(NamedTuple):
    name: str  # the stem of the scene's map and report
    date: str | None
    statistics: MapStatistics


def render_scene_tables(summary: BatchSummary, scenes: Iterable[SceneRow]) -> str:
    """Return the HTML sections. Each scene links to its report in the same directory."""
    headings = "Scene", "Date", summary.amount_heading, "Cloud %", "Far %"
    rows = (_format_scene(scene, summary) for scene in scenes)
    hint = "Far % is the part of a scene that is far from every centre; 1 is typical."
    sections = _render_section(
        "scenes", headings, rows, hint + _describe_omitted_rows(summary.scenes)
    )
    if summary.failures:
        rows = (
            f"<td>{escape_text(get_base_name(scene))}</td>"
            f"<td>{escape_text(redact_directories(cause))}</td>"
            for scene, cause in summary.failures
        )
        hint = "These scenes are not in the map or the areas."
        hint += _describe_omitted_rows(len(summary.failures))
        sections += _render_section("failures", ("Scene", "Cause"), rows, hint)
    return sections


def _describe_omitted_rows(row_count: int) -> str:
    is_truncated = row_count > MAX_ROW_COUNT
    return f" The table has the first {MAX_ROW_COUNT:,} of {row_count:,}." * is_truncated


def _format_scene(scene: SceneRow, summary: BatchSummary) -> str:
    statistics, amount = scene.statistics, f"{scene.statistics.mapped_pixel_count:,}"
    if summary.mapped.hectares is not None and statistics.hectares is not None:
        amount = format_hectares(float(statistics.hectares[1:].sum()))
    cloud_fraction = compute_cloud_fraction(statistics, list_obscuring_values(summary.model.legend))
    fractions = cloud_fraction, statistics.far_fraction
    percents = ("" if fraction is None else f"{100 * fraction:.1f}" for fraction in fractions)
    url = quote(scene.name, errors="surrogateescape")
    return f'<td><a href="./{url}.html">{escape_text(scene.name)}</a></td>' + "".join(
        f'<td class="number">{escape_text(cell)}</td>'
        for cell in (scene.date or "", amount, *percents)
    )


def _render_section(name: str, headings: Sequence[str], rows: Iterable[str], hint: str) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "".join(f"<tr>{row}</tr>" for row in itertools.islice(rows, MAX_ROW_COUNT))
    return (
        f'<section id="{name}" class="wide long"><h2>{name.capitalize()}</h2>'
        f'<p class="hint">{hint}</p><div class="table-scroll" tabindex="0">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div></section>"
    )
