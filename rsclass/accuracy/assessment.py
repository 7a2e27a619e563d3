"""The result of an accuracy assessment."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Assessment:
    """The accuracy of a map against reference data. docs/assess.md describes each field."""

    samples: int
    skipped: dict[str, int]
    matched_by: str
    matches: list[dict[str, Any]]
    classes: list[str]
    confusion_matrix: list[list[int]]  # rows are the map, columns the reference
    overall_accuracy: float
    kappa: float | None
    users_accuracy: dict[str, float | None]
    producers_accuracy: dict[str, float | None]
    homogeneity: float
    completeness: float
    v_measure: float
    ari: float
    ami: float
    estimates: dict[str, Any] | None
    bounds: dict[str, Any] | None
    design: str | None
    training_samples: int
    cross_validated: bool

    def to_json(self) -> dict[str, Any]:
        """Return what `assess --json` prints, as a copy that the caller may modify."""
        return asdict(self)
