"""Accuracy statistics, computed from a table of counts, so their cost is independent of map size.

Rows are map classes and columns are reference classes.
"""

import numpy as np


def to_json_number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def compute_class_accuracies(matrix: np.ndarray) -> list[float | None]:
    """Return the correct fraction of each row of a square matrix, or None for an empty row."""
    totals = matrix.sum(axis=1).tolist()
    return [count / n if n else None for count, n in zip(matrix.diagonal().tolist(), totals)]


def compute_kappa(matrix: np.ndarray) -> float | None:
    """Return Cohen's kappa of a square confusion matrix, or None if agreement by chance is 1."""
    proportions = matrix / matrix.sum()
    chance_agreement = float(proportions.sum(0) @ proportions.sum(1))
    return (
        (float(proportions.trace()) - chance_agreement) / (1 - chance_agreement)
        if chance_agreement < 1
        else None
    )
