"""A self-contained HTML report with the map, its imagery and its legend."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rsclass.geo.grid import Grid
from rsclass.maps.summary import UNMAPPED_COLOR_FOOTNOTE, BatchSummary, MapSummary
from rsclass.options import Options
from rsclass.viz.report.data import build_page_data
from rsclass.viz.report.markup import parse_page_data, render_page
from rsclass.viz.report.method import describe_method, format_options
from rsclass.viz.report.scene_table import SceneRow, render_scene_tables
from rsclass.viz.view import MapView

log = logging.getLogger("rsclass")


def write_report(
    path: Path, summary: MapSummary, pixels: np.ndarray, imagery: dict[str, Any] | None
) -> None:
    """Write the report. `pixels` are class values that cover the grid at any resolution."""
    grid, caption = summary.origin.grid, summary.build_caption()
    # That footnote describes the figure; this page has a legend row for each category.
    footnotes = [text.replace(UNMAPPED_COLOR_FOOTNOTE, "") for text in caption.footnotes]
    data = build_page_data(summary, MapView.from_grid(grid), pixels, imagery)
    method = describe_method(summary, grid, imagery or {})
    path.write_bytes(render_page(caption._replace(footnotes=footnotes), method, data))


def write_batch_report(
    path: Path,
    summary: BatchSummary,
    overview: np.ndarray,
    grid: Grid,
    scenes: Iterable[SceneRow],
    options: Options,
) -> None:
    """Write the report of a batch. `overview` has the class values of `grid`."""
    data = build_page_data(summary, MapView.from_grid(grid), overview, None)
    method = describe_method(summary, grid, {"options": format_options(options)})
    tables = render_scene_tables(summary, scenes)
    path.write_bytes(render_page(summary.build_caption(), method, data, tables))


def read_report_imagery(
    path: Path, model_fingerprint: str, value_mapping: Mapping[int, int]
) -> dict[str, Any] | None:
    """Read the imagery of an existing report, and renumber its classes by `value_mapping`.

    Warn and return None if it has none, or if its model does not match `model_fingerprint`.
    """
    try:
        data = parse_page_data(path.read_text("utf-8"))
        if data["model"] == model_fingerprint and (imagery := data["imagery"]):
            classes = [value_mapping[value] for value in imagery["pointClasses"]]
            return {**imagery, "pointClasses": classes}
    except (OSError, ValueError, LookupError, TypeError):
        pass
    log.warning(
        f"The report has no imagery, because none could be read from {path}. "
        "Pass --report to classify too."
    )
    return None
