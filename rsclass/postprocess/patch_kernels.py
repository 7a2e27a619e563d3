"""Kernels that label 8-connected patches and grow patches into masked pixels.

`parents` is a union-find forest in which a parent never has a higher index than its child.
"""

from typing import Any

import numpy as np

from rsclass.jit.build import kernel

ONE = np.uint64(1)


@kernel
def _find_root(parents: np.ndarray, node: int) -> Any:
    index = np.uint32(node)
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@kernel
def _merge_sets(parents: np.ndarray, node: int, other_node: int) -> Any:
    root, other_root = _find_root(parents, node), _find_root(parents, other_node)
    parents[max(root, other_root)] = min(root, other_root)
    return min(root, other_root)


@kernel
def _flatten_forest(parents: np.ndarray, sizes: np.ndarray, count: int) -> None:
    """Point every node at its root, and give it the total size of its patch."""
    for node in range(np.uint64(count)):
        root = parents[parents[node]]
        parents[node] = root
        sizes[root] += sizes[node] if root != node else 0
    for node in range(np.uint64(count)):
        sizes[node] = sizes[parents[node]]


@kernel
def merge_patches(pairs: np.ndarray, parents: np.ndarray, sizes: np.ndarray) -> None:
    for pair in range(len(pairs)):
        _merge_sets(parents, pairs[pair, 0], pairs[pair, 1])
    _flatten_forest(parents, sizes, len(parents))


@kernel
def label_patches(
    pixels: np.ndarray,
    row_weights: np.ndarray,
    col_weights: np.ndarray,
    nodes: np.ndarray,
    parents: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Assign each pixel a node, 0 for nodata, and return the node count."""
    width, count = np.uint64(pixels.shape[1]), 1
    parents[0] = sizes[0] = 0
    for row in range(pixels.shape[0]):
        row_pixels, upper_pixels, weight = pixels[row], pixels[max(row - 1, 0)], row_weights[row]
        row_nodes, upper_nodes = nodes[row], nodes[max(row - 1, 0)]
        west, north_west, north = np.uint8(0), np.uint8(0), upper_pixels[0] if row else np.uint8(0)
        node = np.uint32(0)
        for col in range(width):
            value = row_pixels[col]
            north_east = upper_pixels[col + ONE] if row and col + ONE < width else np.uint8(0)
            if value == 0:
                node = np.uint32(0)
            elif value == north:  # equal west, north-west and north-east pixels are merged
                node = upper_nodes[col]
            elif (value == west) | (value == north_west):
                node = node if value == west else upper_nodes[col - ONE]
                if value == north_east:
                    node = _merge_sets(parents, node, upper_nodes[col + ONE])
            elif value == north_east:
                node = upper_nodes[col + ONE]
            else:
                node = np.uint32(count)
                parents[node], sizes[node] = node, 0
                count += 1
            row_nodes[col] = node
            sizes[node] += weight * col_weights[col]
            west, north_west, north = value, north, north_east
    _flatten_forest(parents, sizes, count)
    return count


@kernel
def mask_pixels(
    pixels: np.ndarray,
    nodes: np.ndarray,
    states: np.ndarray,
    retained: np.ndarray,
    open_indices: np.ndarray,
) -> int:
    """Copy the pixels of large patches to `retained`, and count those of open patches.

    `states` has the state of each node's patch: 0 large, 1 small, and over 1 open, which means
    that it reaches the stripe's edge and its size is not yet known. `open_indices` receives the
    flat indices of the pixels of open patches.
    """
    count = 0
    for i in range(np.uint64(len(pixels))):
        state, value = states[nodes[i]], pixels[i]
        retained[i] = value if state == 0 else 0
        open_indices[np.uint64(count)] = i
        count += state > 1
    return count


@kernel
def grow_patches(
    pixels: np.ndarray,
    retained: np.ndarray,
    width: int,
    step_count: int,
    gaps: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill the `gaps` (flat indices) of `retained` from their neighbours, one pixel deep per step.

    Both rasters are flattened, and no gap may lie on their border. Gaps that remain after
    `step_count` steps are restored from `pixels`. `scratch` is zeroed, and has one element for each
    gap's new class followed by 256 vote counters.
    """
    votes, count = scratch[len(gaps) :], len(gaps)
    for _ in range(step_count):
        for i in range(np.uint64(count)):
            scratch[i] = _select_fill_class(
                retained, np.uint64(gaps[i]), np.uint64(width), pixels[gaps[i]], votes
            )
        remaining_count = 0
        for i in range(np.uint64(count)):
            index = gaps[i]
            retained[index], gaps[np.uint64(remaining_count)] = scratch[i], index
            remaining_count += scratch[i] == 0
        if remaining_count == count:
            break
        count = remaining_count
    for i in range(np.uint64(count)):
        retained[gaps[i]] = pixels[gaps[i]]


@kernel
def _select_fill_class(
    retained: np.ndarray, index: int, width: int, original_class: int, votes: np.ndarray
) -> Any:
    """Return `original_class` if a neighbour has it, or else the neighbours' weighted mode.

    A side has 3 votes and a corner 2. The lower class value wins a tie.
    """
    up, down = index - width, index + width
    sides = retained[up], retained[index - ONE], retained[index + ONE], retained[down]
    corners = retained[up - ONE], retained[up + ONE], retained[down - ONE], retained[down + ONE]
    neighbours = sides + corners
    combined_bits = 0
    for value in neighbours:
        combined_bits |= value
    if not combined_bits:
        return 0
    for value in sides:
        votes[value] += 3
    for value in corners:
        votes[value] += 2
    votes[0] = 0
    has_original, best_score = votes[original_class] > 0, np.int64(0)
    for value in neighbours:
        best_score = max(best_score, np.int64(votes[value]) * 256 + 255 - np.int64(value))
    for value in neighbours:
        votes[value] = 0
    return np.int64(original_class) if has_original else 255 - best_score % 256
