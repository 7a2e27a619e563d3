"""The sampling design that is recorded in the attributes of reference points."""

import logging
from typing import NamedTuple

import numpy as np

from rsclass.errors import OptionError, TableError
from rsclass.limits import MAX_TABLE_ROWS
from rsclass.reference.base import Reference
from rsclass.reference.classes import format_label

log = logging.getLogger("rsclass")

DESIGNS = ("stratified", "random")
_WEIGHT_FIELDS = ("point_id", "drawn", "weight", "weight_ha")


class StratumWeights(NamedTuple):
    """The inclusion weights of a drawn sample. All but `strata` have one element per stratum."""

    strata: np.ndarray  # the stratum index of each point
    drawn_counts: np.ndarray
    pixel_weights: np.ndarray  # the pixels that one point represents
    area_weights: np.ndarray  # the same in hectares; 0 if the pixel area is unknown


class Design(NamedTuple):
    name: str  # one of DESIGNS
    weights: StratumWeights | None  # None if the weights must be derived from the map


def resolve_design(
    reference: Reference, map_values: np.ndarray, requested: str | None
) -> Design | None:
    """Return the design to use for area estimates, or None if there is no valid one.

    `assess --draw` records it in the fields `design` and `stratum`, with inclusion weights that
    make it independent of the map. `map_values` is the class at each point.
    An inconsistency is an OptionError if a design is `requested`, else a warning.
    """
    columns = {
        name.casefold(): [format_label(cell).casefold() for cell in cells]
        for name, cells in reference.attributes.items()
        if name.casefold() in ("design", "stratum", *_WEIGHT_FIELDS)
    }
    designs = {text if text in DESIGNS else "" for text in columns.get("design", ())}
    recorded = min(filter(None, designs), default=None)
    design = requested or recorded
    if len(designs) > 1:
        cause, remedy = "its points were not all drawn by one design", "Use a single sample."
    elif recorded and design != recorded:
        cause, remedy = f"it was drawn as {recorded}", "Omit --design."
    elif recorded and columns.keys() >= {"stratum", *_WEIGHT_FIELDS}:
        if len(set(columns["point_id"])) == len(columns["point_id"]) == len(map_values):
            return Design(recorded, _parse_weights(reference, columns, recorded))
        cause, remedy = "a point_id occurs more than once", "Remove the duplicate points."
    elif (
        design == "stratified"
        and "stratum" in columns
        and not _are_strata_map_classes(columns["stratum"], map_values, bool(recorded))
    ):
        cause = "its strata are not this map's classes"
        remedy = "Assess the map that it was drawn from."
    else:
        return Design(design, None) if design else None
    if requested:
        raise OptionError(
            f"{reference.path}: {cause}, so --design {requested} is invalid. {remedy}"
        )
    log.warning(f"{reference.path}: {cause}, so areas are not estimated. {remedy}")
    return None


def _parse_weights(
    reference: Reference, columns: dict[str, list[str]], design_name: str
) -> StratumWeights:
    error = TableError(
        f"{reference.path}: the fields stratum, drawn, weight and weight_ha differ from what "
        "--draw wrote. Restore them from the drawn sample."
    )
    try:
        numbers = np.array(
            [
                [float(cell.replace(",", ".")) for cell in columns[name]]
                for name in ("stratum", *_WEIGHT_FIELDS[1:])
            ]
        )
    except ValueError:
        raise error from None
    if design_name == "random":
        numbers[0] = 0  # one stratum
    _, first_indices, strata = np.unique(numbers[0], return_index=True, return_inverse=True)
    _, drawn_counts, pixel_weights, area_weights = by_stratum = numbers[:, first_indices]
    is_valid = (drawn_counts >= np.bincount(strata)) & (drawn_counts <= MAX_TABLE_ROWS)
    if not (is_valid.all() and np.allclose(numbers, by_stratum[:, strata])):
        raise error
    return StratumWeights(strata, drawn_counts.astype(int), pixel_weights, area_weights)


def _are_strata_map_classes(
    strata: list[str], map_values: np.ndarray, has_recorded_design: bool
) -> bool:
    if has_recorded_design:
        return [stratum.removesuffix(".0") for stratum in strata] == list(map(str, map_values))
    # User-defined strata may have any names, but each class must belong to only one.
    pairs = {(value, name) for value, name in zip(map_values.tolist(), strata) if value and name}
    return len(pairs) == len({value for value, _ in pairs})
