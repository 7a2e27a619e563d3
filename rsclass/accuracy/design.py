"""Draw a probability sample of a map's pixels, to be labelled and then assessed."""

from collections import Counter
from pathlib import Path

import numpy as np

from rsclass.errors import OptionError, SceneError
from rsclass.geo.area import PixelAreas
from rsclass.io.vector_write import write_points
from rsclass.maps.classmap import ClassMap, measure_map, open_map
from rsclass.options import Options
from rsclass.util.atomic import publish_file
from rsclass.util.parallel import map_in_threads
from rsclass.util.paths import StrPath


def draw_points(
    map_path: StrPath, output: StrPath, sample_size: int, design: str, options: Options
) -> dict[int, int]:
    """Write the sample as a GeoPackage, and return the point count of each class value."""
    if Path(output).suffix.lower() != ".gpkg":
        raise OptionError(f"output={output}: the sample is a GeoPackage; expected a .gpkg suffix.")
    class_map, thread_count = open_map(map_path), options.run.thread_count
    with publish_file(output, class_map.files, options.write.overwrite) as staged_path:
        rows, columns, fields = draw_sample(
            class_map, sample_size, design, options.fit.seed, thread_count
        )
        write_points(staged_path, class_map.grid, rows, columns, fields)
    return dict(sorted(Counter(fields["stratum"].tolist()).items()))


def draw_sample(
    class_map: ClassMap, sample_size: int, design: str, seed: int, thread_count: int
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Return the row, the column and the attributes of each point."""
    rng = np.random.default_rng(seed)
    pixel_areas = PixelAreas(class_map.grid)
    stripe_areas = measure_map(class_map, pixel_areas, thread_count)
    stripe_counts = np.array([counts.pixels for counts in stripe_areas])
    stripe_counts[:, 0] = 0  # nodata is never sampled
    pixel_counts = stripe_counts.sum(axis=0)
    if not (total := pixel_counts.sum()):
        raise SceneError(f"{class_map.path}: it has no mapped pixel to sample.")
    if design == "stratified":
        point_counts = allocate_points(pixel_counts, sample_size)
    else:
        ranks = rng.choice(total, min(sample_size, total), replace=False)
        sampled_values = pixel_counts.cumsum().searchsorted(ranks, "right")
        point_counts = np.bincount(sampled_values, minlength=256)
    ranks_by_value = {
        value: rng.choice(pixel_counts[value], point_counts[value], replace=False)
        for value in np.flatnonzero(point_counts).tolist()
    }
    points = _locate_pixels(class_map, ranks_by_value, stripe_counts, thread_count)
    # Shuffled, so that the order does not reveal the map's class to the interpreter.
    rows, columns, strata = rng.permutation(points).T
    hectares = np.zeros(256)
    if pixel_areas.is_known:
        hectares[1:] = sum(counts.area[1:] for counts in stripe_areas) / 10_000
    totals = np.array([point_counts, pixel_counts, hectares])
    if design == "random":
        totals[:] = totals.sum(axis=1, keepdims=True)
    drawn_counts, stratum_pixels, stratum_hectares = totals[:, strata]
    fields = {
        "reference": np.full(len(rows), "", object),
        "stratum": strata.astype(np.int32),
        "design": np.full(len(rows), design, object),
        "point_id": np.arange(1, len(rows) + 1, dtype=np.int32),
        "drawn": drawn_counts.astype(np.int32),
        "weight": stratum_pixels / drawn_counts,
        "weight_ha": stratum_hectares / drawn_counts,
    }
    return rows, columns, fields


def allocate_points(pixel_counts: np.ndarray, sample_size: int) -> np.ndarray:
    """Allocate points to strata: half in proportion to `pixel_counts`, and half equally.

    The equal half gives rare classes a usable user's accuracy. Each stratum gets at least two
    points, if it has two pixels.
    """
    equal_fractions = (pixel_counts > 0) / np.count_nonzero(pixel_counts)
    targets = (pixel_counts / pixel_counts.sum() + equal_fractions) / 2 * sample_size
    point_counts = np.minimum(pixel_counts, 2)
    while (remaining := min(sample_size, pixel_counts.sum()) - point_counts.sum()) > 0:
        capacities = pixel_counts - point_counts
        deficits = np.where(capacities > 0, targets - point_counts, -np.inf)
        stratum = deficits.argmax()
        point_counts[stratum] += min(max(1, int(deficits[stratum])), remaining, capacities[stratum])
    return point_counts


def _locate_pixels(
    class_map: ClassMap,
    ranks_by_value: dict[int, np.ndarray],
    stripe_counts: np.ndarray,
    thread_count: int,
) -> np.ndarray:
    """Return (row, column, value) for each rank: a row-major index among its class's pixels."""
    first_ranks = stripe_counts.cumsum(axis=0) - stripe_counts
    windows = list(class_map.iter_windows())

    def search_stripe(stripe_index: int) -> list[np.ndarray]:
        window, points = windows[stripe_index], []
        map_values = class_map.read(window)
        for value, ranks in ranks_by_value.items():
            offsets = ranks - first_ranks[stripe_index, value]
            offsets = offsets[(offsets >= 0) & (offsets < stripe_counts[stripe_index, value])]
            if len(offsets):
                flat_indices = np.flatnonzero(map_values == value)[offsets]
                rows, columns = np.divmod(flat_indices, window.width)
                values = np.full(len(offsets), value)
                points.append(np.column_stack([rows + window.row_off, columns, values]))
        return points

    stripes = map_in_threads(search_stripe, range(len(windows)), thread_count)
    return np.concatenate([class_points for points in stripes for class_points in points])
