"""Print rsclass's results for the two published k-means examples with the published values."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rsclass.cli.console import print_table
from rsclass.io.tables import read_table
from rsclass.kmeans import Clustering, Settings, fit

SAMPLE_DATA = Path(__file__).parent.parent / "sample_data"


class Example(NamedTuple):
    file: str
    start_rows: tuple[int, ...]
    sizes: tuple[int, ...]
    error: float
    centres: tuple[tuple[float, ...], ...]

    def load_table(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (features, rows) values, and the published classes from 1."""
        table = read_table(SAMPLE_DATA / self.file)
        *planes, classes = (table.parse_numbers(column) for column in range(-5, 0))
        return np.array(planes), np.array(classes, int)

    def fit_from_published_centres(self) -> Clustering:
        return fit(self.load_table()[0], Settings(None, params={"rows": self.start_rows}))

    def count_optimal_seeds(self) -> int:
        """Count the seeds from 0 to 99 that reach the published error with default settings."""
        planes, k = self.load_table()[0], len(self.sizes)
        errors = [fit(planes, Settings(k, seed=seed)).error for seed in range(100)]
        return sum(abs(error - self.error) < 1e-4 for error in errors)


EXAMPLES = (
    Example(
        "city_temperatures.csv",
        (6, 12, 18),
        (9, 16, 6),
        723.0935,
        (
            (-11.7111, -7.7444, 5, 11.8556),
            (0.6625, 2.875, 11.6313, 16.375),
            (11.1667, 10.0333, 17.4333, 21.2833),
        ),
    ),
    Example(
        "remote_sensing_pixels.csv",
        (17, 34, 51, 68),
        (30, 55, 25, 40),
        42.9055,
        (
            (0.9952, 1.9979, -0.0785, 0.2296),
            (-2.9629, -0.0230, -0.2970, 0.3411),
            (3.0234, -2.0986, 0.1021, -0.0506),
            (-0.9569, 0.9978, -0.1237, 0.0493),
        ),
    ),
)


def main() -> None:
    for example in EXAMPLES:
        result, classes = example.fit_from_published_centres(), example.load_table()[1]
        rows = [
            ("Sizes", tuple(np.bincount(result.labels).tolist()), example.sizes),
            ("Error", f"{result.error:.4f}", example.error),
        ]
        for number, pair in enumerate(zip(result.centres, example.centres), 1):
            rows.append((f"Centre {number}", *(" ".join(f"{v:8.4f}" for v in c) for c in pair)))
        print_table((example.file, "rsclass", "Published"), rows, left_aligned=[0])
        print(f"Labels as published: {np.sum(result.labels + 1 == classes)} of {len(classes)}")
        print(f"Seeds that find this optimum: {example.count_optimal_seeds()} of 100\n")


if __name__ == "__main__":
    main()
