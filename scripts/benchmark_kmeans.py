"""Time rsclass.KMeans against scikit-learn and scikit-learn-intelex on real pixels."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning
from sklearn import cluster
from timing import LABELLED, print_header, print_row

from rsclass import KMeans

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

ITERATION_COUNT = 50  # with tol=0, so that every library runs the same number of iterations
TIMEOUT_SECONDS = 20  # a call is not repeated after this total time

Models = dict[str, Any]


def read_pixels(path: Path) -> np.ndarray:
    """Read valid pixels as float32 rows, divided by the band means."""
    with rasterio.open(path) as scene:
        rows = scene.read()[:, scene.read_masks().all(axis=0)].T
    return np.ascontiguousarray(rows / rows.mean(axis=0, dtype=float) - 1, np.float32)


def build_lloyd_models(rows: np.ndarray, k: int) -> Models:
    start = rows[np.random.default_rng(0).choice(len(rows), k, replace=False)]
    parameters = {
        "n_clusters": k,
        "init": start,
        "n_init": 1,
        "max_iter": ITERATION_COUNT,
        "tol": 0,
    }
    models = {"rsclass": KMeans(**parameters), "scikit-learn": cluster.KMeans(**parameters)}
    try:
        from sklearnex.cluster import KMeans as IntelKMeans
    except ImportError:
        return models
    return models | {"intelex": IntelKMeans(**parameters)}


def build_default_models(rows: np.ndarray, k: int) -> Models:
    return {"rsclass": KMeans(k), "scikit-learn": cluster.KMeans(k, random_state=0)}


def build_minibatch_models(rows: np.ndarray, k: int) -> Models:
    peer = cluster.MiniBatchKMeans(k, random_state=0)
    return {"rsclass": KMeans(k, algorithm="minibatch", n_init=1), "scikit-learn": peer}


def build_bisecting_models(rows: np.ndarray, k: int) -> Models:
    peer = cluster.BisectingKMeans(k, n_init=3, random_state=0)
    return {"rsclass": KMeans(k, algorithm="bisecting"), "scikit-learn": peer}


CASES = [
    ("gewata_landsat7", build_lloyd_models, 12),
    ("gewata_landsat7", build_lloyd_models, 64),
    ("gewata_landsat7", build_default_models, 12),
    ("gewata_landsat7", build_minibatch_models, 12),
    ("gewata_landsat7", build_bisecting_models, 12),
    ("indian_pines_aviris", build_lloyd_models, 12),
    ("indian_pines_aviris", build_lloyd_models, 64),
]


def time_call(call: Callable[[], Any], repeats: int) -> float:
    """Return the minimum duration of up to `repeats` calls."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < TIMEOUT_SECONDS:
        time.sleep(0.2)  # OpenMP threads busy-wait briefly after the previous call
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def compare_models(title: str, models: Models, rows: np.ndarray, repeats: int) -> None:
    estimator = models["rsclass"]
    estimator.fit(rows).predict(rows)  # compiles
    fits, predictions, errors = [], [], []
    for model in models.values():
        fits.append(time_call(partial(model.fit, rows), repeats))
        predictions.append(time_call(partial(model.predict, rows), repeats))
        errors.append(np.square(rows - model.cluster_centers_[model.labels_]).sum(dtype=float))
    cells = [
        cell
        for seconds, *peer_times in (fits, predictions)
        for cell in (f"{seconds:.3g}", f"{min(peer_times) / seconds:.1f}x")
    ]
    equal_fraction = np.mean(estimator.labels_ == models["scikit-learn"].labels_)
    agreement = f"{equal_fraction:.2%}" if isinstance(estimator.init, np.ndarray) else ""
    print_row(title, *cells, f"{errors[0] / errors[1]:.4f}", agreement)


def main(_: Path, run_count: int) -> None:
    against = "Against the faster peer"
    print_header("Case", "fit, s", against, "predict, s", against, "Error ratio", "Same labels")
    for scene, build_models, k in CASES:
        rows = read_pixels(LABELLED / scene / "scene.tif")
        case = build_models.__name__.split("_")[1]
        title = f"{len(rows):,} x {rows.shape[1]}, {case}, k = {k}"
        compare_models(title, build_models(rows, k), rows, run_count)
