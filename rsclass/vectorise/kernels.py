"""Kernels that trace the boundaries of 4-connected patches in one pass over the rows.

A *node* is a vertex of one patch. NEXT links it into a ring that is clockwise on screen around the
patch. SIBLING links all nodes of a patch, or the free nodes. PARTNER is the other node at a
vertex where two equal pixels touch only diagonally.

Each horizontal run of equal pixels has a row in `runs`, a union-find forest with two banks: one for
the upper row and one for the lower. A root holds the totals of its patch. Merging always leaves the
root in the lower bank, so a root that remains in the upper bank is a complete patch.
"""

from typing import Any

import numpy as np

from rsclass.jit.build import kernel
from rsclass.vectorise.layout import (
    CLOSED_COUNT,
    CODE,
    CORNERS,
    FREE_COUNT,
    FREE_HEAD,
    HEAD,
    NEXT,
    NODE_COUNT,
    NONE,
    OUTLINE,
    PARENT,
    PARTNER,
    PIXEL_COUNT,
    SIBLING,
    TAIL,
    X,
    Y,
)

# The edges at a vertex, clockwise. Edge i separates pixel i from pixel i + 1, counted clockwise
# from the north-west. A ring of pixel i arrives along edge i, and one of pixel i + 1 leaves.
_NORTH, _EAST, _SOUTH, _WEST = range(4)


@kernel
def _find_root(runs: np.ndarray, run: int) -> Any:
    while runs[run, PARENT] != run:
        runs[run, PARENT] = runs[runs[run, PARENT], PARENT]
        run = runs[run, PARENT]
    return run


@kernel
def _append_nodes(
    runs: np.ndarray, nodes: np.ndarray, root: int, head: int, tail: int, node_count: int
) -> None:
    if runs[root, NODE_COUNT]:
        nodes[runs[root, TAIL], SIBLING] = head
    else:
        runs[root, HEAD] = head
    runs[root, TAIL] = tail
    runs[root, NODE_COUNT] += node_count


@kernel
def _merge_runs(
    runs: np.ndarray, areas: np.ndarray, nodes: np.ndarray, upper_run: int, lower_run: int
) -> None:
    child, root = _find_root(runs, upper_run), _find_root(runs, lower_run)
    if child != root:
        runs[child, PARENT] = root
        runs[root, PIXEL_COUNT] += runs[child, PIXEL_COUNT]
        areas[root] += areas[child]
        node_count = runs[child, NODE_COUNT]
        if node_count:
            _append_nodes(runs, nodes, root, runs[child, HEAD], runs[child, TAIL], node_count)


@kernel
def _add_vertex(
    x: int,
    y: int,
    codes: Any,
    pixel_runs: Any,
    vertex_mode: int,
    runs: np.ndarray,
    nodes: np.ndarray,
    open_ends: np.ndarray,
    state: np.ndarray,
) -> None:
    """Add a node for each ring that turns at (x, y), between the four pixels with `codes`.

    `open_ends[x]` holds the last nodes of the southward and northward ring on a column's open
    edge, and `open_ends[-1]` those of the eastward and westward ring on the row's.
    """
    last = len(open_ends) - 1
    southward, northward = open_ends[x, 0], open_ends[x, 1]
    eastward, westward = open_ends[last, 0], open_ends[last, 1]
    north_node = east_node = np.int64(NONE)
    for arrival in range(4):
        code = codes[arrival]
        if code == 0 or code == codes[(arrival + 1) & 3]:
            continue
        departure = (arrival + 3) & 3
        while codes[departure] == code:
            departure = (departure + 3) & 3
        if departure == arrival ^ 2:  # the ring is straight here
            is_junction = codes[(arrival + 1) & 3] != codes[departure]
            is_outline = vertex_mode == OUTLINE and codes[departure] == 0
            if vertex_mode == CORNERS or not (is_junction or is_outline):
                continue
        node = state[FREE_HEAD]
        state[FREE_HEAD] = nodes[node, SIBLING]
        state[FREE_COUNT] -= 1
        nodes[node, X], nodes[node, Y], nodes[node, PARTNER] = x, y, NONE
        _append_nodes(runs, nodes, _find_root(runs, pixel_runs[arrival]), node, node, 1)

        if arrival == _NORTH:
            nodes[southward, NEXT], north_node = node, node
        elif arrival == _EAST:
            open_ends[last, 1], east_node = node, node
        elif arrival == _SOUTH:
            open_ends[x, 1] = node
        else:
            nodes[eastward, NEXT] = node
        if departure == _NORTH:
            nodes[node, NEXT] = northward
        elif departure == _EAST:
            open_ends[last, 0] = node
        elif departure == _SOUTH:
            open_ends[x, 0] = node
        else:
            nodes[node, NEXT] = westward
        if arrival >= _SOUTH and code == codes[arrival ^ 2] and departure == arrival - 1:
            partner = north_node if arrival == _SOUTH else east_node
            nodes[node, PARTNER], nodes[partner, PARTNER] = partner, node


@kernel
def trace_rows(
    rows: np.ndarray,
    start: int,
    top: int,
    vertex_mode: int,
    pixel_areas: np.ndarray,
    area_cols: np.ndarray,
    runs: np.ndarray,
    areas: np.ndarray,
    nodes: np.ndarray,
    open_ends: np.ndarray,
    closed: np.ndarray,
    closed_areas: np.ndarray,
    state: np.ndarray,
) -> int:
    """Trace the line below each of `rows[start:-1]`, and move complete patches to `closed`.

    `rows` is padded with a column of 0 on each side, and line 0 has the y coordinate `top`. The
    area of `rows[i + 1, x + 1]` is `pixel_areas[i, area_cols[x]]`, unless `area_cols` is empty.
    Return the index of the first line that is not traced, for lack of space in `nodes` or `closed`.
    """
    vertex_count = rows.shape[1] - 1
    for line in range(start, len(rows) - 1):
        if state[FREE_COUNT] < 4 * vertex_count or state[CLOSED_COUNT] + vertex_count > len(closed):
            return line
        y, upper, lower = top + line, rows[line], rows[line + 1]
        upper_bank, lower_bank = (~y & 1) * vertex_count, (y & 1) * vertex_count
        upper_run, lower_run, run_start = upper_bank - 1, lower_bank - 1, 0
        north_east = south_east = np.uint8(0)
        for x in range(vertex_count):
            north_west, south_west = north_east, south_east
            north_east, south_east = upper[np.uint64(x + 1)], lower[np.uint64(x + 1)]
            if (north_west == north_east) & (south_west == south_east) & (vertex_mode != OUTLINE):
                continue
            north_west_run, south_west_run = upper_run, lower_run
            upper_run += (north_west != north_east) & (north_east != 0)
            if south_west != south_east:
                if south_west:
                    root = _find_root(runs, lower_run)
                    runs[root, PIXEL_COUNT] += x - run_start
                    if len(area_cols):
                        for col in range(run_start, x):
                            areas[root] += pixel_areas[line, area_cols[col]]
                if south_east:
                    lower_run, run_start = lower_run + 1, x
                    runs[lower_run, PARENT], runs[lower_run, CODE] = lower_run, south_east
                    runs[lower_run, NODE_COUNT] = runs[lower_run, PIXEL_COUNT] = 0
                    areas[lower_run] = 0
            if south_east and north_east == south_east:
                _merge_runs(runs, areas, nodes, upper_run, lower_run)
            if north_west != south_west or north_east != south_east or vertex_mode == OUTLINE:
                codes = north_west, north_east, south_east, south_west
                pixel_runs = north_west_run, upper_run, lower_run, south_west_run
                _add_vertex(x, y, codes, pixel_runs, vertex_mode, runs, nodes, open_ends, state)
        for run in range(upper_bank, upper_run + 1):
            if runs[run, PARENT] == run:
                for field in range(runs.shape[1]):
                    closed[state[CLOSED_COUNT], field] = runs[run, field]
                closed_areas[state[CLOSED_COUNT]] = areas[run]
                state[CLOSED_COUNT] += 1
    return len(rows) - 1


@kernel
def _write_integer(buffer: np.ndarray, offset: int, value: int, size: int) -> None:
    for index in range(size):
        buffer[np.uint64(offset + index)] = (value >> 8 * index) & 255


@kernel
def _mark_index(index: int) -> Any:
    return NONE - 1 - index


@kernel
def _separate_rings(nodes: np.ndarray, head: int, node_count: int) -> Any:
    """Split each ring that touches itself, which is invalid. Return a node of the shell."""
    node = top_node = np.int64(head)
    for _ in range(node_count):
        partner = nodes[node, PARTNER]
        # Only visited nodes of this patch are marked. Another patch's node may have been reused.
        if partner >= 0 and nodes[partner, PARTNER] == _mark_index(node):
            nodes[node, NEXT], nodes[partner, NEXT] = nodes[partner, NEXT], nodes[node, NEXT]
        elif partner >= 0:
            nodes[node, PARTNER] = _mark_index(partner)
        if nodes[node, Y] < nodes[top_node, Y]:
            top_node = node
        node = np.int64(nodes[node, SIBLING])
    return top_node


@kernel
def _write_ring(
    nodes: np.ndarray, first: int, transform: np.ndarray, buffer: np.ndarray, offset: int
) -> Any:
    """Write a WKB ring, unlink its nodes, and return the offset of its end."""
    point_count, node = 2, nodes[first, NEXT]
    while node != first:
        point_count, node = point_count + 1, nodes[node, NEXT]
    _write_integer(buffer, offset, point_count, 4)
    a, b, c = transform[0], transform[1], transform[2]
    d, e, f = transform[3], transform[4], transform[5]
    is_reversed = a * e < b * d  # so that a shell is anticlockwise in map coordinates
    for index in range(point_count):
        x, y = nodes[node, X], nodes[node, Y]
        position = offset + 4 + 16 * (point_count - 1 - index if is_reversed else index)
        _write_integer(buffer, position, np.float64(a * x + b * y + c).view(np.int64), 8)
        _write_integer(buffer, position + 8, np.float64(d * x + e * y + f).view(np.int64), 8)
        following = nodes[node, NEXT]
        nodes[node, NEXT] = nodes[node, PARTNER] = NONE
        node = following
    return offset + 4 + 16 * point_count


@kernel
def encode_patches(
    closed: np.ndarray,
    nodes: np.ndarray,
    transform: np.ndarray,
    buffer: np.ndarray,
    offsets: np.ndarray,
    state: np.ndarray,
) -> None:
    """Write each patch as a WKB polygon at `buffer[offsets[i]:]`, and free its nodes."""
    offset = offsets[0] = 0
    for patch in range(len(closed)):
        head, node_count = closed[patch, HEAD], closed[patch, NODE_COUNT]
        shell_node = _separate_rings(nodes, head, node_count)
        end, ring_count = _write_ring(nodes, shell_node, transform, buffer, offset + 9), 1
        node = head
        for _ in range(node_count):
            if nodes[node, NEXT] != NONE:
                end, ring_count = _write_ring(nodes, node, transform, buffer, end), ring_count + 1
            node = np.int64(nodes[node, SIBLING])
        buffer[offset] = 1  # little-endian
        _write_integer(buffer, offset + 1, 3, 4)  # Polygon
        _write_integer(buffer, offset + 5, ring_count, 4)
        offset = offsets[patch + 1] = end
        nodes[closed[patch, TAIL], SIBLING], state[FREE_HEAD] = state[FREE_HEAD], head
        state[FREE_COUNT] += node_count
