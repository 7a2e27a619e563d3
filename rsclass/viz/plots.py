"""Charts of a clustering: the points with their centres, and the scores against k."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rsclass.kmeans import Trial
from rsclass.util.paths import StrPath

_MAX_PLOTTED_POINTS = 20_000
_MAX_LEGEND_ENTRIES = 20


def write_sweep_plot(path: StrPath, sweep: Sequence[Trial], chosen_k: int) -> None:
    """Write a PNG of the squared error and the silhouette against k."""
    figure = _create_figure(9, 3.6)
    k_values, errors, silhouettes = zip(*sweep)
    panels = {"Summed squared error": errors, "Silhouette (higher is better)": silhouettes}
    for axes, (title, values) in zip(figure.subplots(1, 2), panels.items()):
        axes.plot(k_values, values, "o-", markersize=4)
        axes.axvline(chosen_k, color="tab:red", linestyle="--", label=f"k = {chosen_k}")
        axes.set(title=title, xlabel="k")
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, format="png")


def write_scatter_plot(
    path: StrPath,
    points: np.ndarray,
    labels: np.ndarray,
    centres: np.ndarray,
    names: Sequence[str],
    file_format: str = "png",
) -> None:
    """Write a scatter plot of `points`, coloured by cluster, with the centres marked."""
    figure = _create_figure(7.5, 5.5)
    axes = figure.subplots()
    points_2d, centres_2d, titles = _project_to_plane(points, labels, centres, names)
    for label, handle in enumerate(draw_clusters(axes, points_2d, labels, centres_2d)):
        handle.set_label(f"Class {label + 1} ({np.count_nonzero(labels == label):,})")
    axes.set_xlabel(titles[0], parse_math=False)
    axes.set_ylabel(titles[1], parse_math=False)
    if len(centres) <= _MAX_LEGEND_ENTRIES:
        for handle in figure.legend(loc="outside right upper", frameon=False).legend_handles:
            handle.set_sizes([36])
    figure.savefig(path, format=file_format)


def draw_clusters(
    axes: Any, points_2d: np.ndarray, labels: np.ndarray, centres: np.ndarray
) -> list[Any]:
    """Draw 2-D points and their centres. Return each cluster's artist."""
    from matplotlib import colormaps

    palette = colormaps["tab10" if labels.max() < 10 else "tab20"]
    plotted_indices = np.random.default_rng(0).permutation(len(points_2d))[:_MAX_PLOTTED_POINTS]
    marker_size = float(np.clip(8000 / len(plotted_indices), 2, 30))
    artists = [
        axes.scatter(
            *points_2d[plotted_indices[labels[plotted_indices] == label]].T,
            marker_size,
            color=palette(label % 20),
            linewidths=0,
        )
        for label in range(labels.max() + 1)
    ]
    axes.scatter(*centres.T, 110, "black", marker="X", edgecolors="white", label="Centres")
    return artists


def _project_to_plane(
    points: np.ndarray, labels: np.ndarray, centres: np.ndarray, names: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, Sequence[str]]:
    """Return 2-D points, centres and axis titles, by PCA if there are over two columns."""
    if len(names) == 1:
        centres_2d = np.column_stack([centres, np.arange(len(centres)) + 1])
        return np.column_stack([points, labels + 1]), centres_2d, [names[0], "Class"]
    if len(names) == 2:
        return points, centres, names
    variances, directions = np.linalg.eigh(np.cov(points.T, bias=True))
    variance_fractions = variances[::-1] / (variances.sum() or 1)
    components, mean = directions[:, [-1, -2]], points.mean(axis=0)
    titles = [
        f"Principal component {i + 1} ({variance_fractions[i]:.0%} of the variance)" for i in (0, 1)
    ]
    return (points - mean) @ components, (centres - mean) @ components, titles


def _create_figure(width: float, height: float) -> Any:
    from matplotlib.figure import Figure

    return Figure((width, height), dpi=120, layout="constrained")
