"""Compiled loops that select one observation for each pixel. docs/composites.md has the rule.

Values are in units of reflectance. Each loop over a chunk of pixels is free of branches, so that
the compiler vectorises it.
"""

from typing import Any

import numpy as np

from rsclass.jit.build import kernel
from rsclass.scene.composite.intrinsics import cast_pointer, select, view_rows
from rsclass.scene.composite.layout import CHUNK_PIXELS, FEATURE_ROW_COUNT, STATE_ROW_COUNT

# An observation's score is blue - red * _RED_WEIGHT - infrared * _INFRARED_WEIGHT. Cloud raises it
# by adding to all bands alike, and shadow by removing more infrared light than blue.
_RED_WEIGHT, _INFRARED_WEIGHT = np.float32(0.3), np.float32(0.25)
_INVALID = np.float32(1e30)  # the score of a missing observation
_MAX_SCORE_EXCESS = np.float32(0.15)
# Snow is bright in blue and dark in swir1. Its score ranks it after ground, but before cloud.
_SNOW_MIN_BLUE, _SNOW_MAX_SWIR_RATIO, _SNOW_SCORE = (
    np.float32(0.3),
    np.float32(0.2),
    np.float32(0.1),
)
_HAZE_EXCESS, _RELATIVE_HAZE_EXCESS = np.float32(0.012), np.float32(0.1)  # of blue
# Infrared relative to the reference observation. Sky light keeps shadow brighter than water.
_SHADOW_RATIO, _WATER_RATIO = np.float32(0.65), np.float32(0.2)
_MIN_SHADOW_DEPTH = np.float32(0.03)
_WATER_INFRARED_TO_RED = np.float32(0.7)  # identifies turbid water, which may exceed _WATER_RATIO
# Shadow darkens blue and red by no more than infrared, within this margin and a factor for red.
_SHADOW_MARGIN, _SHADOW_RED_FACTOR = np.float32(0.012), np.float32(0.8)
_AGREEMENT_TOLERANCE, _MIN_AGREEING_COUNT = np.float32(0.08), 3
# Two observations are equally far from their mean, so the cost includes a little of the score.
_TIE_WEIGHT = np.float32(0.001)
# The cost of each unit of blue beyond this margin above the mean, which indicates thin haze.
_BLUE_MARGIN, _BLUE_PENALTY = np.float32(0.006), np.float32(0.2)
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)

# The rows of `features`. The first four are also those of the per-pixel observations in `state`.
_BLUE, _RED, _INFRARED, _SCORE, _CATEGORY = range(5)
_REFERENCE, _BRIGHT, _MEAN = 0, 4, 8
_COUNTS, _SELECTED_CATEGORY, _LAST_DATE, _COST, _INDEX = 12, 15, 16, 17, 18
# Categories of observations. Only the first three are counted, and can be selected.
_CLEAR, _WATER, _STABLE, _CLOUD, _REJECTED = range(5)


@kernel
def select_observations(
    addresses: np.ndarray,
    prototype: np.ndarray,
    key_bands: np.ndarray,
    scalings: np.ndarray,
    detects_snow: int,
    date_ranks: np.ndarray,
    feature_rows: np.ndarray,
    state_rows: np.ndarray,
    indices: np.ndarray,
    clear_counts: np.ndarray,
    status: np.ndarray,
) -> None:
    """Write each pixel's selected scene, its count of clear dates, and its status.

    `addresses` is (scenes, 2): each scene's (bands, pixels) values, with the data type of
    `prototype`, and its status. `key_bands` are the indices of blue, red, nir and swir1, and
    `scalings` is (scenes, 4, 2): their gain and offset. `feature_rows` and `state_rows` are float32
    scratch arrays with the shapes in layout.py.
    """
    pixel_count, scene_count = len(status), len(addresses)
    state = view_rows(state_rows, 0, STATE_ROW_COUNT)
    reference, bright = view_rows(state, _REFERENCE, 4), view_rows(state, _BRIGHT, 4)
    for chunk in range((pixel_count + CHUNK_PIXELS - 1) // CHUNK_PIXELS):
        start = np.uint64(chunk * CHUNK_PIXELS)
        size = np.uint64(min(CHUNK_PIXELS, pixel_count - chunk * CHUNK_PIXELS))
        for row in range(STATE_ROW_COUNT):
            is_minimum = (row == _REFERENCE + _SCORE) | (row == _BRIGHT + _SCORE) | (row == _COST)
            for i in range(size):
                state[row, i] = _INVALID if is_minimum else _ZERO
        for scene in range(scene_count):
            features = view_rows(feature_rows, scene * FEATURE_ROW_COUNT, FEATURE_ROW_COUNT)
            values = cast_pointer(addresses[scene, 0], prototype)
            scene_status = cast_pointer(addresses[scene, 1], status)
            _load_features(
                values, scene_status, pixel_count, start, size, key_bands, scalings[scene],
                detects_snow, features,
            )  # fmt: skip
            for i in range(size):
                status[start + i] = max(status[start + i], scene_status[start + i])
            _keep_lowest_score(features, _CLEAR, reference, size)
        # Each stage needs the result of the preceding one for all scenes.
        for stage in range(4):
            for scene in range(scene_count):
                features = view_rows(feature_rows, scene * FEATURE_ROW_COUNT, FEATURE_ROW_COUNT)
                if stage == 0:
                    _categorise(features, reference, size)
                    _keep_lowest_score(features, _CLOUD, bright, size)
                elif stage == 1:
                    _count_categories(features, bright, view_rows(state, _COUNTS, 3), size)
                elif stage == 2:
                    _add_to_mean(features, state, date_ranks[scene], size)
                else:
                    _keep_nearest(features, state, scene, size)
            if stage == 1:
                _select_category(state, size)
        for i in range(size):
            is_valid = state[_REFERENCE + _SCORE, i] < _INVALID
            status[start + i] = 0 if is_valid else max(status[start + i], 1)
            indices[start + i] = state[_INDEX, i]
            clear_counts[start + i] = state[_MEAN + _SCORE, i]


@kernel
def _load_features(
    values: Any,
    status: Any,
    pixel_count: int,
    start: Any,
    size: Any,
    key_bands: np.ndarray,
    scaling: np.ndarray,
    detects_snow: int,
    features: np.ndarray,
) -> None:
    for key in range(4):
        first = start + np.uint64(key_bands[key] * pixel_count)
        gain, offset, row = scaling[key, 0], scaling[key, 1], features[key]
        for i in range(size):
            row[i] = np.float32(values[first + i]) * gain + offset
    min_snow_blue = _SNOW_MIN_BLUE if detects_snow else _INVALID
    blues, reds, infrareds, scores = features[0], features[1], features[2], features[3]
    for i in range(size):
        blue, swir = blues[i], scores[i]
        infrared = _HALF * (infrareds[i] + swir)
        score = blue - _RED_WEIGHT * reds[i] - _INFRARED_WEIGHT * infrared
        is_snow = (blue > min_snow_blue) & (swir < _SNOW_MAX_SWIR_RATIO * blue)
        score = select(is_snow, _SNOW_SCORE - _TIE_WEIGHT * blue, score)
        infrareds[i] = infrared
        scores[i] = select((status[start + i] == 0) & (score < _INVALID), score, _INVALID)
    for i in range(size):
        features[_CATEGORY, i] = _CLEAR


@kernel
def _keep_lowest_score(features: np.ndarray, category: int, best: np.ndarray, size: Any) -> None:
    """Copy each observation of `category` to `best`, if it has a lower score."""
    for i in range(size):
        blue, red, infrared = features[_BLUE, i], features[_RED, i], features[_INFRARED, i]
        score, best_score = features[_SCORE, i], best[_SCORE, i]
        best_blue, best_red, best_infrared = best[_BLUE, i], best[_RED, i], best[_INFRARED, i]
        is_lower = (score < best_score) & (features[_CATEGORY, i] == np.float32(category))
        best[_BLUE, i] = select(is_lower, blue, best_blue)
        best[_RED, i] = select(is_lower, red, best_red)
        best[_INFRARED, i] = select(is_lower, infrared, best_infrared)
        best[_SCORE, i] = select(is_lower, score, best_score)


@kernel
def _categorise(features: np.ndarray, reference: np.ndarray, size: Any) -> None:
    """Compare each observation with the one that has the lowest score."""
    for i in range(size):
        blue_excess = features[_BLUE, i] - reference[_BLUE, i]
        red_excess = features[_RED, i] - reference[_RED, i]
        score, infrared = features[_SCORE, i], features[_INFRARED, i]
        lit_infrared = reference[_INFRARED, i]
        # Haze adds at least as much blue as red. Bare soil that replaces a crop adds mostly red.
        haze = select(red_excess > blue_excess, blue_excess + blue_excess - red_excess, blue_excess)
        is_cloud = haze > _HAZE_EXCESS + _RELATIVE_HAZE_EXCESS * abs(reference[_BLUE, i])
        is_dark = (infrared < _SHADOW_RATIO * lit_infrared) & (
            lit_infrared - infrared > _MIN_SHADOW_DEPTH
        )
        red = features[_RED, i]
        is_water = is_dark & (
            (infrared < _WATER_RATIO * lit_infrared) | (infrared < _WATER_INFRARED_TO_RED * red)
        )
        min_ratio = infrared / lit_infrared
        is_shadow = (
            is_dark
            & (features[_BLUE, i] + _SHADOW_MARGIN > min_ratio * reference[_BLUE, i])
            & (red + _SHADOW_MARGIN > _SHADOW_RED_FACTOR * min_ratio * reference[_RED, i])
        )
        is_cloud |= ~is_dark & (score - reference[_SCORE, i] > _MAX_SCORE_EXCESS)
        category = select(is_shadow, np.float32(_REJECTED), np.float32(_CLEAR))
        category = select(is_cloud, np.float32(_CLOUD), category)
        category = select(is_water, np.float32(_WATER), category)
        features[_CATEGORY, i] = select(score < _INVALID, category, np.float32(_REJECTED))


@kernel
def _count_categories(
    features: np.ndarray, bright: np.ndarray, counts: np.ndarray, size: Any
) -> None:
    """Mark the apparent cloud that agrees with `bright` as _STABLE, and count each category."""
    categories = features[_CATEGORY]
    for i in range(size):
        blue, infrared, category = bright[_BLUE, i], bright[_INFRARED, i], categories[i]
        agrees = (abs(features[_BLUE, i] - blue) < _AGREEMENT_TOLERANCE * blue) & (
            abs(features[_INFRARED, i] - infrared) < _AGREEMENT_TOLERANCE * infrared
        )
        is_stable = agrees & (category == np.float32(_CLOUD))
        categories[i] = select(is_stable, np.float32(_STABLE), category)
    for counted in range(3):
        row = counts[counted]
        for i in range(size):
            row[i] += select(categories[i] == np.float32(counted), _ONE, _ZERO)


@kernel
def _select_category(state: np.ndarray, size: Any) -> None:
    """Select _CLEAR, unless the reference is the exception: dry ground, or a white surface's shade.

    Afterwards, the first row of counts is the weight of an observation in the mean.
    """
    for i in range(size):
        count, category = state[_COUNTS + _CLEAR, i], _CLEAR
        water_count, stable_count = state[_COUNTS + _WATER, i], state[_COUNTS + _STABLE, i]
        if water_count > count:
            count, category = water_count, _WATER
        if stable_count > count and stable_count >= _MIN_AGREEING_COUNT:
            ratio = state[_REFERENCE + _INFRARED, i] / state[_BRIGHT + _INFRARED, i]
            blue_ratio = state[_REFERENCE + _BLUE, i] / state[_BRIGHT + _BLUE, i]
            if _WATER_RATIO < ratio < _ONE and blue_ratio > ratio - _AGREEMENT_TOLERANCE:
                count, category = stable_count, _STABLE
        state[_SELECTED_CATEGORY, i] = category
        state[_COUNTS, i] = _ONE / max(count, _ONE)


@kernel
def _add_to_mean(features: np.ndarray, state: np.ndarray, date_rank: Any, size: Any) -> None:
    """Add observations of the selected category to the mean, whose last row counts their dates."""
    categories, selected, weights = features[_CATEGORY], state[_SELECTED_CATEGORY], state[_COUNTS]
    for key in range(3):
        source, mean = features[key], state[_MEAN + key]
        for i in range(size):
            term = source[i] * weights[i]
            mean[i] += select(categories[i] == selected[i], term, _ZERO)
    date_counts, last_ranks = state[_MEAN + _SCORE], state[_LAST_DATE]
    for i in range(size):
        last_rank = last_ranks[i]
        is_new = (categories[i] == selected[i]) & (last_rank != date_rank)
        date_counts[i] += select(is_new, _ONE, _ZERO)
        last_ranks[i] = select(is_new, date_rank, last_rank)


@kernel
def _keep_nearest(features: np.ndarray, state: np.ndarray, scene: int, size: Any) -> None:
    """Select the observation nearest to the mean, which is the medoid by squared distance."""
    for i in range(size):
        blue = features[_BLUE, i] - state[_MEAN + _BLUE, i]
        red = features[_RED, i] - state[_MEAN + _RED, i]
        infrared = features[_INFRARED, i] - state[_MEAN + _INFRARED, i]
        cost = blue * blue + red * red + infrared * infrared + _TIE_WEIGHT * features[_SCORE, i]
        cost += select(blue > _BLUE_MARGIN, _BLUE_PENALTY * (blue - _BLUE_MARGIN), _ZERO)
        is_selected = features[_CATEGORY, i] == state[_SELECTED_CATEGORY, i]
        is_nearer = is_selected & (cost < state[_COST, i])
        state[_INDEX, i] = select(is_nearer, np.float32(scene), state[_INDEX, i])
        state[_COST, i] = select(is_nearer, cost, state[_COST, i])


@kernel
def copy_observations(
    addresses: np.ndarray,
    prototype: np.ndarray,
    indices: np.ndarray,
    scalings: np.ndarray,
    values: np.ndarray,
) -> None:
    """Copy each pixel from the scene in `indices` to `values`, which is (bands, pixels).

    `scalings` is (scenes, bands, 2) gains and offsets, or empty to copy the stored values.
    """
    pixel_count = np.uint64(len(indices))
    for i in range(pixel_count):
        scene = np.uint64(indices[i])
        source = cast_pointer(addresses[scene, 0], prototype)
        for band in range(np.uint64(len(values))):
            value = source[band * pixel_count + i]
            if len(scalings):
                values[band, i] = value * scalings[scene, band, 0] + scalings[scene, band, 1]
            else:
                values[band, i] = value
