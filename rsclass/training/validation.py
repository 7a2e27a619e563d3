"""The cross-validated accuracy of a trained model."""

from typing import Any

import numpy as np

from rsclass.accuracy.metrics import compute_class_accuracies
from rsclass.reference.vector import VectorReference
from rsclass.training.data import TrainingSet
from rsclass.training.fitting import FOLD_COUNT

_MIN_CONFUSION, _MAX_PAIR_COUNT = 0.05, 5


def summarise_validation(training: TrainingSet, predictions: np.ndarray) -> dict[str, Any]:
    """Return `fitting.validation`. `predictions` are held-out class indices, or -1 for none.

    A class that lies in a single fold cannot be predicted there, so its pixels are not scored.
    """
    names, labels = training.class_names, training.labels
    folds_by_class = np.zeros((len(names), FOLD_COUNT), bool)
    folds_by_class[labels, training.pixels["fold"] % FOLD_COUNT] = True
    is_testable = folds_by_class.sum(axis=1) > 1
    is_scored = is_testable[labels]
    matrix = np.zeros((len(names) + 1,) * 2, int)  # the last row is for -1
    np.add.at(matrix, (predictions[is_scored], labels[is_scored]), 1)
    users, producers = compute_class_accuracies(matrix), compute_class_accuracies(matrix.T)
    recalls = [recall for recall in producers if recall is not None]
    reference = training.reference
    has_polygons = isinstance(reference, VectorReference) and len(reference.polygons) > 0
    return {
        "folds": FOLD_COUNT,
        "held_out": "polygon" if has_polygons else "spatial block",
        "is_existing_map": training.is_map,
        "samples": int(matrix.sum()),
        "overall_accuracy": float(matrix.trace() / matrix.sum()) if recalls else None,
        "mean_recall": float(np.mean(recalls)) if recalls else None,
        "classes": [
            {
                "name": name,
                "samples": int(np.count_nonzero(labels == index)),
                "users_accuracy": users[index] if is_testable[index] else None,
                "producers_accuracy": producers[index],
            }
            for index, name in enumerate(names)
        ],
        "confusions": _list_confusions(names, matrix[:-1, :-1] / matrix.sum(axis=0)[:-1].clip(1)),
    }


def _list_confusions(names: list[str], fractions: np.ndarray) -> list[dict[str, Any]]:
    """List the largest off-diagonal `fractions`, whose rows are the predicted classes."""
    pairs = np.argwhere((fractions >= _MIN_CONFUSION) & ~np.eye(len(names), dtype=bool)).tolist()
    pairs.sort(key=lambda pair: -fractions[tuple(pair)])
    return [
        {
            "class": names[actual],
            "mapped_as": names[mapped],
            "fraction": float(fractions[mapped, actual]),
        }
        for mapped, actual in pairs[:_MAX_PAIR_COUNT]
    ]
