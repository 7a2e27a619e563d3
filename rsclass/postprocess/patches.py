"""Find the 8-connected patches that are under a minimum size.

Stripes are labelled independently, on any thread. A small patch that touches the first or last row
of a stripe is *open*: the stripe is buffered until later stripes determine that patch's size.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsclass.jit import Kernel
from rsclass.postprocess.halo import add_row_offsets
from rsclass.util.parallel import Executor

_label_patches = Kernel("rsclass.postprocess.patch_kernels", "label_patches")
_mask_pixels = Kernel("rsclass.postprocess.patch_kernels", "mask_pixels")
_merge_patches = Kernel("rsclass.postprocess.patch_kernels", "merge_patches")

# Patch states. Each open patch has a distinct state, from _FIRST_OPEN upwards.
_LARGE, _SMALL, _FIRST_OPEN = 0, 1, 2


class PixelWeights(NamedTuple):
    """A pixel's size is `rows[row] * cols[col]`. Integers make sums independent of their order."""

    rows: np.ndarray
    cols: np.ndarray


@dataclass
class _LabelledStripe:
    layers: np.ndarray  # all pixels, and only those known to be in large patches
    sizes: np.ndarray  # indexed by state
    edge_states: np.ndarray  # along the first and last rows
    open_indices: np.ndarray  # flat indices of the pixels of open patches
    open_states: np.ndarray  # the state at each of `open_indices`
    links: np.ndarray | None = None  # connected pairs: (state in the stripe above, state here)


def mask_small_patches(
    stripes: Iterable[np.ndarray], weights: PixelWeights, min_size: int, executor: Executor
) -> Iterator[np.ndarray]:
    """Yield two layers per stripe: the input, and a copy with 0 in patches under `min_size`."""

    def label_stripe(task: tuple[int, np.ndarray]) -> _LabelledStripe:
        top, pixels = task
        return _label_stripe(pixels, weights._replace(rows=weights.rows[top:]), min_size)

    buffered: deque[_LabelledStripe] = deque()
    for stripe in executor.map(label_stripe, add_row_offsets(stripes)):
        buffered.append(stripe)
        if len(buffered) > 1:
            stripe.links = _find_links(buffered[-2], stripe)
            yield from _flush_stripes(buffered, min_size, has_more=True)
    if buffered:
        yield from _flush_stripes(buffered, min_size, has_more=False)


def _label_stripe(pixels: np.ndarray, weights: PixelWeights, min_size: int) -> _LabelledStripe:
    layers = np.empty((2, *pixels.shape), np.uint8)
    layers[0] = pixels
    nodes = np.empty(pixels.shape, np.uint32)
    parents, sizes = np.empty(pixels.size + 1, np.uint32), np.empty(pixels.size + 1, np.int64)
    node_count = _label_patches(layers[0], *weights, nodes, parents, sizes)
    parents = parents[:node_count]
    sizes[0] = min_size  # node 0 is nodata, which is never masked

    root_states = (sizes[:node_count] < min_size).astype(np.uint32)
    edge_roots = parents[nodes[[0, -1]]]
    open_roots = np.unique(edge_roots[root_states[edge_roots] == _SMALL])
    root_states[open_roots] = np.arange(len(open_roots)) + _FIRST_OPEN
    node_states = root_states.take(parents)

    flat_nodes, open_indices = nodes.reshape(-1), np.empty(pixels.size, np.uint32)
    open_count = _mask_pixels(
        layers[0].reshape(-1), flat_nodes, node_states, layers[1].reshape(-1), open_indices
    )
    open_indices = open_indices[:open_count].copy()
    return _LabelledStripe(
        layers=layers,
        sizes=np.r_[min_size, 0, sizes[open_roots]],
        edge_states=root_states[edge_roots],
        open_indices=open_indices,
        open_states=node_states[flat_nodes[open_indices]],
    )


def _find_links(upper: _LabelledStripe, lower: _LabelledStripe) -> np.ndarray:
    """Return the pairs of states that are connected vertically or diagonally, unless both large."""
    upper_row, lower_row = upper.layers[0, -1], lower.layers[0, 0]
    pairs = []
    for upper_cols, lower_cols in (np.s_[:, :], np.s_[1:, :-1], np.s_[:-1, 1:]):
        above, below = upper.edge_states[1, upper_cols], lower.edge_states[0, lower_cols]
        is_linked = (upper_row[upper_cols] == lower_row[lower_cols]) & (above + below != _LARGE)
        pairs.append(np.stack([above[is_linked], below[is_linked]], 1))
    return np.concatenate(pairs)


def _flush_stripes(
    buffered: deque[_LabelledStripe], min_size: int, has_more: bool
) -> Iterator[np.ndarray]:
    """Merge patches across `buffered`, and yield the leading stripes with no undecided patch."""
    offsets = np.cumsum([0, *(len(stripe.sizes) for stripe in buffered)])
    sizes = np.concatenate([stripe.sizes for stripe in buffered])
    roots = np.arange(len(sizes), dtype=np.uint32)
    links = [buffered[i].links + offsets[i - 1 : i + 1] for i in range(1, len(buffered))]
    _merge_patches(np.concatenate([np.empty((0, 2), np.int64), *links]), roots, sizes)
    is_large, can_continue = sizes >= min_size, np.zeros(len(sizes), bool)
    bottom_roots = roots[offsets[-2] + buffered[-1].edge_states[1]]
    can_continue[bottom_roots] = has_more
    is_undecided = can_continue[roots] & ~is_large

    spans = [slice(start, end) for start, end in itertools.pairwise(offsets)]
    for stripe, span in zip(buffered, spans):
        # The patch must remain large after the stripes with its other parts have been yielded.
        stripe.sizes[is_large[span]] = min_size
    for span in spans[:-1] if has_more else spans:
        if is_undecided[span].any():
            break
        stripe = buffered.popleft()
        pixels, retained = stripe.layers.reshape(2, -1)
        restored_indices = stripe.open_indices[is_large[span][stripe.open_states]]
        retained[restored_indices] = pixels[restored_indices]
        yield stripe.layers
