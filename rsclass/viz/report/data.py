"""The JSON document from which the page's scripts draw the map, the legend and the charts."""

import hashlib
from typing import Any

import numpy as np

from rsclass.landcover.covers import Cover
from rsclass.landcover.edit import COVERS_BY_NAME
from rsclass.maps.change_summary import ChangeSummary
from rsclass.maps.legend_csv import SPREADSHEET_ERRORS
from rsclass.maps.statistics import LegendRow, compute_model_fingerprint
from rsclass.maps.summary import MapSummary, Summary, format_amount, format_percent
from rsclass.model import Model
from rsclass.viz.report.coordinates import describe_coordinates
from rsclass.viz.report.gaps import GAP_OFFSET, list_gap_rows
from rsclass.viz.report.imagery import compute_image_size, encode_raster, round_values
from rsclass.viz.view import MapView


def build_page_data(
    summary: Summary, view: MapView, pixels: np.ndarray, imagery: dict[str, Any] | None
) -> dict[str, Any]:
    """Return the document. `pixels` are class values that cover the grid at any resolution."""
    model, size = summary.model, compute_image_size(view)
    is_contact_sheet = not isinstance(summary, MapSummary) and not view.grid.crs
    data = {
        "model": compute_model_fingerprint(model),
        "width": size[0],
        "height": size[1],
        "widthMetres": view.width if view.has_scale else None,
        "hasUniformScale": view.has_uniform_scale,
        "coordinates": None if is_contact_sheet else describe_coordinates(view, size[0]),
        "values": encode_raster(view.render_pixels(pixels, size)),
        "unit": summary.amount_heading,
        "gapOffset": GAP_OFFSET,
        "gaps": list_gap_rows(summary.ground, "gapCodes" in (imagery or {})),
        "imagery": imagery,
    }
    if isinstance(summary, ChangeSummary):
        return data | _describe_change(summary)
    classes = [
        _describe_class(row) | {"fraction": fraction}
        for row, fraction in zip(summary.rows, model.compute_class_fractions())
    ]
    data |= {"classes": classes, "spectra": _describe_spectra(model)}
    if isinstance(summary, MapSummary):  # relabel takes one map
        data["editing"] = _describe_editing(summary)
    return data


def describe_relabel_rules() -> dict[str, Any]:
    """Return the tables from which rules.js predicts the result of relabel."""
    return {
        "coverColors": {cover.label: cover.color for cover in Cover},
        "coversByName": {name: cover.label for name, cover in COVERS_BY_NAME.items()},
        "rejectedNames": SPREADSHEET_ERRORS,
    }


def _describe_class(row: LegendRow) -> dict[str, Any]:
    return {
        **row.entry.to_json(),
        "doubtful": row.entry.is_doubtful,
        "percent": row.percent,
        "amountText": format_amount(row),
        "percentText": format_percent(row),
        "means": row.means if row.means and np.isfinite(row.means).all() else None,
    }


def _describe_spectra(model: Model) -> dict[str, Any]:
    return {
        "bands": [{"label": band.label, "wavelength": band.wavelength} for band in model.bands],
        "units": model.bands[0].units or "pixel value",
        "centres": [round_values(band) for band in model.clusters.spectra.T],
        "centreClasses": model.clusters.class_values.tolist(),
    }


def _describe_editing(summary: MapSummary) -> dict[str, Any]:
    file_name, records = summary.files["map"].name, summary.to_records()
    return {
        "file": file_name,
        "records": records,
        # Identifies the stored edits, so that those of another map never apply to this one.
        "digest": hashlib.sha256(ascii((file_name, records)).encode()).hexdigest()[:16],
        "rules": describe_relabel_rules(),
    }


def _describe_change(summary: ChangeSummary) -> dict[str, Any]:
    """List the changes from the largest to the smallest, and then the unchanged classes."""
    transitions = summary.transitions
    unchanged_rows = [row for row in summary.rows if not transitions.is_change(row.entry.value)]
    classes = [_describe_class(row) for row in summary.changed_rows]
    classes += [
        _describe_class(row) | {"name": f"{row.entry.name}, unchanged"}
        for row in unchanged_rows
        if row.pixels
    ]
    for entry in classes:
        entry["pair"] = [member.value for member in transitions.pairs[entry["value"]]]
    covers = [entry.to_json() for entry in transitions.classes]
    return {"classes": classes, "change": {"labels": summary.labels, "classes": covers}}
