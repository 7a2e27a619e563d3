"""Draw docs/images/kmeans_failures.png: four data sets on which default k-means fails."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rsclass import KMeans
from rsclass.kmeans.scores import score_labels
from rsclass.viz.plots import draw_clusters

OUTPUT_PATH = Path(__file__).parent.parent / "docs" / "images" / "kmeans_failures.png"


def make_blobs(centres: list, spreads: list, sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return points and their true classes."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(truth), 2))
    return np.array(centres)[truth] + noise * np.reshape(spreads, (len(sizes), -1))[truth], truth


def make_anisotropic_blobs() -> tuple[np.ndarray, np.ndarray]:
    points, truth = make_blobs([(0, 0), (0, 2.5)], [(4, 0.25)] * 2, [400, 400])
    return points @ [[0.9, 0.44], [-0.44, 0.9]], truth


# Title: the data, the default model, the remedy and its model.
CASES = {
    "A wrong k": (
        make_blobs([(0, 0), (6, 0), (3, 5.5)], [0.9] * 3, [300] * 3),
        KMeans(2),
        "-k auto",
        KMeans("auto"),
    ),
    "Stretched clusters": (
        make_anisotropic_blobs(),
        KMeans(2),
        "--metric mahalanobis",
        KMeans(2, metric="mahalanobis"),
    ),
    "Unequal spread": (
        make_blobs([(0, 0), (6, 0)], [2.2, 0.35], [500, 300]),
        KMeans(2),
        "k = 12, then merged",
        KMeans(12),
    ),
    "Unequal sizes": (
        make_blobs([(0, 0), (5.5, 0), (5.5, 3)], [1.2, 0.3, 0.3], [1500, 30, 30]),
        KMeans(3),
        "k = 12, then merged",
        KMeans(12),
    ),
}


def main() -> None:
    figure = Figure((12, 6), dpi=90, layout="constrained")
    for column, (title, case) in zip(figure.subplots(2, 4).T, CASES.items()):
        (points, truth), default_model, remedy, tuned_model = case
        for axes, model, caption in zip(column, (default_model, tuned_model), (title, remedy)):
            labels = model.fit_predict(points)
            if len(model.cluster_centers_) > truth.max() + 1:  # as naming or relabelling would
                majority = [np.bincount(truth[labels == c]).argmax() for c in np.unique(labels)]
                labels = np.array(majority)[labels]
            draw_clusters(axes, points, labels, model.cluster_centers_)
            score = score_labels(truth, labels)["ari"]
            axes.set(title=f"{caption} (ARI {score:.2f})", xticks=[], yticks=[])
            axes.set_aspect("equal", "datalim")
    figure.savefig(OUTPUT_PATH)


if __name__ == "__main__":
    main()
