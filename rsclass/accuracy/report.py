"""Format an assessment as sentences and tables, for the terminal, CSV and HTML."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from rsclass.accuracy.assessment import Assessment
from rsclass.io.tables import write_table
from rsclass.util.html_table import render_table

REPORT_SUFFIXES = (".html", ".htm", ".csv")

_STYLE = """body{font:15px system-ui,sans-serif;margin:2em}table{border-collapse:collapse}
td,th{padding:.3em .8em;border-bottom:1px solid #ccc;text-align:right}
td:first-child,th:first-child{text-align:left}"""


class Percentage(float):
    """A fraction that is displayed in percent, and stored in CSV as a fraction."""


class Section(NamedTuple):
    title: str
    header: Sequence[str]
    rows: list[list[Any]]

    def format_rows(self) -> list[list[str]]:
        return [list(map(_format_cell, row)) for row in self.rows]


def describe_method(result: Assessment) -> Iterator[str]:
    """Yield sentences on the samples and the matching."""
    yield f"{result.samples:,} samples. Classes are matched by {result.matched_by}."
    for method, label in (
        ("crosswalk", "By crosswalk"),
        ("cover", "By cover"),
        ("majority", "By majority, cross-validated"),
    ):
        if pairs := [
            f"{match['name']} = {match['reference']}"
            for match in result.matches
            if match["by"] == method
        ]:
            yield f"{label}: {', '.join(pairs)}."
    if names := [m["name"] for m in result.matches if m["by"] == "none" and m["samples"]]:
        yield f"Not in the reference, so counted as errors: {', '.join(names)}."
    if result.training_samples:
        yield (
            f"{result.training_samples:,} samples trained this map. "
            "They are scored by their cross-validated classes."
        )


def describe_scores(result: Assessment) -> Iterator[str]:
    """Yield sentences with the overall scores."""
    kappa = "-" if result.kappa is None else f"{result.kappa:.3f}"
    label = " (cross-validated)" if result.cross_validated else ""
    yield f"Overall accuracy {result.overall_accuracy:.1%}{label}, kappa {kappa}."
    yield (
        f"Homogeneity {result.homogeneity:.3f}, completeness {result.completeness:.3f}, "
        f"V-measure {result.v_measure:.3f}, ARI {result.ari:.3f}, AMI {result.ami:.3f}."
    )


def build_matrix_section(result: Assessment) -> Section:
    rows: list[list[Any]] = [
        [name, *counts, _to_percentage(result.users_accuracy[name])]
        for name, counts in zip(result.classes, result.confusion_matrix)
    ]
    rows.append(["Producer's", *map(_to_percentage, result.producers_accuracy.values()), ""])
    return Section("Confusion matrix", ["Map \\ reference", *result.classes, "User's"], rows)


def build_estimate_sections(result: Assessment) -> list[Section]:
    """Return the tables of the estimates or the bounds, if there are any."""
    if not (source := result.estimates or result.bounds):
        return []
    columns = {"area": f"Area, {source['unit']}"}
    if result.estimates:
        title = f"For the observed ground, from a {source['design']} sample, with 95% intervals"
        columns |= {"users_accuracy": "User's", "producers_accuracy": "Producer's"}
        header = [text for label in columns.values() for text in (label, "±")]
        overall_header = ["Estimate", "±"]
    else:
        title = f"95% bounds, for any classes of the {source['blank_points']:,} blank points"
        header = [f"{columns['area']}, {end}" for end in ("low", "high")]
        overall_header = ["Low", "High"]

    def list_cells(entry: Mapping[str, Any], key: str) -> list[float | None]:
        return [n if key == "area" else _to_percentage(n) for n in entry[key].values()]

    rows = [
        [entry["name"], *(cell for key in columns for cell in list_cells(entry, key))]
        for entry in source["classes"]
    ]
    if result.estimates and source["unobserved_area"]["estimate"]:
        rows.append(["Unobserved", *source["unobserved_area"].values(), *[None] * 4])
    overall_row = ["Overall accuracy", *list_cells(source, "overall_accuracy")]
    return [
        Section(title, ["Class", *header], rows),
        Section("Weighted by area", ["Measure", *overall_header], [overall_row]),
    ]


class AssessmentReport(Assessment):
    """An Assessment that a notebook displays as tables."""

    def _repr_html_(self) -> str:
        text = " ".join((*describe_method(self), *describe_scores(self)))
        return f'<p class="tex2jax_ignore mathjax_ignore">{escape(text)}</p>' + "".join(
            render_table(section.title, section.header, section.format_rows(), left_aligned=[0])
            for section in (build_matrix_section(self), *build_estimate_sections(self))
        )


def write_report(path: Path, result: Assessment, map_name: str, reference_name: str) -> None:
    """Write the design, matrix, matching and intervals, as CSV or HTML by the suffix of `path`."""
    summary: list[list[Any]] = [
        ["Map", map_name],
        ["Reference", reference_name],
        ["Design", result.design or "not a probability sample"],
        ["Samples", result.samples],
        ["Training samples", result.training_samples],
        *([f"Skipped: {key.replace('_', ' ')}", count] for key, count in result.skipped.items()),
        ["Cross-validated", "yes" if result.cross_validated else "no"],
        ["Overall accuracy of the samples", Percentage(result.overall_accuracy)],
        ["Kappa", "-" if result.kappa is None else round(result.kappa, 3)],
    ]
    match_keys = ("name", "value", "reference", "by", "samples")
    sections = [
        Section("Summary", ["Item", "Value"], summary),
        build_matrix_section(result),
        Section(
            "Matching",
            ["Map class", "Value", "Reference class", "Matched by", "Samples"],
            [[match[key] for key in match_keys] for match in result.matches],
        ),
        *build_estimate_sections(result),
    ]
    if path.suffix.lower() == ".csv":
        rows = [row for title, header, body in sections for row in ([title], header, *body, [])]
        write_table(path, rows[0], rows[1:-1])
        return
    heading = escape(f"Accuracy of {map_name}")
    lines = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{heading}</title>',
        f"<style>{_STYLE}</style><h1>{heading}</h1>",
        *_render_body(result, sections),
    ]
    path.write_text("\n".join([*lines, "</html>\n"]), "utf-8")


def _render_body(result: Assessment, sections: list[Section]) -> Iterator[str]:
    for sentence in (*describe_method(result), *describe_scores(result)):
        yield f"<p>{escape(sentence)}</p>"
    for section in sections:
        yield f"<h2>{escape(section.title)}</h2><table>"
        yield _render_row("th", section.header)
        yield from (_render_row("td", row) for row in section.format_rows())
        yield "</table>"


def _render_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _to_percentage(fraction: float | None) -> Percentage | None:
    return None if fraction is None else Percentage(fraction)


def _format_cell(cell: str | float | None) -> str:
    if cell is None or isinstance(cell, str):
        return "-" if cell is None else cell
    if isinstance(cell, Percentage):
        return f"{cell:.1%}"
    return f"{cell:,.1f}" if isinstance(cell, float) and cell > 1 else f"{round(cell, 3):,}"
