"""Convert a TIFF block's interleaved, differenced pixels to band planes.

LLVM cannot auto-vectorise a prefix sum, so the two inner loops use explicit vector instructions.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rsclass.jit.build import kernel
from rsclass.jit.simd import LANE_COUNT, VectorBuilder


@intrinsic
def _deinterleave(
    _: Any,
    block: Any,
    start: Any,
    stride: Any,
    group_count: Any,
    is_differenced: Any,
    rows: Any,
    width: Any,
) -> Any:
    """Copy LANE_COUNT consecutive samples of each pixel to `rows`, one sample per row.

    Process `group_count` * LANE_COUNT pixels, and accumulate them if `is_differenced`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, start, stride, group_count, is_differenced, target, width = values
        vectors, index_type = VectorBuilder(context, builder, block), start.type
        carry_mask = builder.select(
            cgutils.is_true(builder, is_differenced), vectors.type([-1] * LANE_COUNT), vectors.zero
        )
        carry = cgutils.alloca_once(builder, vectors.type)
        builder.store(vectors.zero, carry)
        with cgutils.for_range(builder, group_count) as loop:
            col, pixels = builder.mul(loop.index, index_type(LANE_COUNT)), [builder.load(carry)]
            for i in range(LANE_COUNT):
                index = vectors.compute_index(start, builder.add(col, index_type(i)), stride)
                pixel = builder.load(vectors.get_pointer(block, source, index), align=1)
                pixels.append(builder.add(builder.and_(pixels[-1], carry_mask), pixel))
            builder.store(pixels[-1], carry)
            for i, row in enumerate(vectors.transpose(pixels[1:])):
                index = vectors.compute_index(col, index_type(i), width)
                builder.store(row, vectors.get_pointer(rows, target, index), align=1)

    return types.void(block, *[types.int64] * 4, rows, types.int64), generate


@intrinsic
def _compute_prefix_sum(_: Any, block: Any, start: Any, group_count: Any, rows: Any) -> Any:
    """Write the prefix sum of `group_count` * LANE_COUNT values to `rows[0]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, start, group_count, target = values
        vectors = VectorBuilder(context, builder, block)
        carry = cgutils.alloca_once(builder, vectors.type)
        builder.store(vectors.zero, carry)
        with cgutils.for_range(builder, group_count) as loop:
            col = builder.mul(loop.index, start.type(LANE_COUNT))
            sums = builder.load(
                vectors.get_pointer(block, source, builder.add(start, col)), align=1
            )
            for shift in (1, 2, 4):
                lanes = list(range(LANE_COUNT - shift, 2 * LANE_COUNT - shift))
                sums = builder.add(sums, vectors.shuffle(vectors.zero, sums, lanes))
            previous = builder.load(carry)
            builder.store(
                builder.add(previous, sums), vectors.get_pointer(rows, target, col), align=1
            )
            last = vectors.shuffle(sums, sums, [LANE_COUNT - 1] * LANE_COUNT)
            builder.store(builder.add(previous, last), carry)

    return types.void(block, types.int64, types.int64, rows), generate


@kernel
def unpack_block(
    block: np.ndarray,
    sample_indices: np.ndarray,
    is_differenced: int,
    skipped_cols: int,
    planes: np.ndarray,
    plane_indices: np.ndarray,
    top: int,
    left: int,
    col_count: int,
    scratch: np.ndarray,
) -> None:
    """Copy samples of `block` (rows, columns, samples) to `planes`, starting at (top, left).

    Sample `sample_indices[i]` goes to plane `plane_indices[i]`. `is_differenced` reverses TIFF's
    horizontal predictor. `scratch` has shape (LANE_COUNT, block columns).
    """
    height, width, sample_count = block.shape
    end = skipped_cols + col_count
    source_left, start = np.uint64(skipped_cols), np.uint64(left)
    for row in range(height):
        # A vector load extends past its pixel, so the block's last pixels use the scalar loop.
        group_count = max(0, min(end, (height - row) * width - LANE_COUNT)) // LANE_COUNT
        loaded_group = -1
        for i in range(len(sample_indices)):
            sample = sample_indices[i]
            lane = np.uint64(sample % LANE_COUNT)
            if sample // LANE_COUNT != loaded_group:
                loaded_group = sample // LANE_COUNT
                first_index = row * width * sample_count + loaded_group * LANE_COUNT
                if sample_count == 1 and is_differenced:
                    _compute_prefix_sum(block, first_index, group_count, scratch)
                else:
                    _deinterleave(
                        block,
                        first_index,
                        sample_count,
                        group_count,
                        is_differenced,
                        scratch,
                        scratch.shape[1],
                    )
            for col in range(group_count * LANE_COUNT, end):
                previous = (
                    scratch[lane, col - 1] if is_differenced and col else scratch.dtype.type(0)
                )
                scratch[lane, col] = previous + block[row, col, sample]
            target, target_row = np.uint64(plane_indices[i]), np.uint64(top + row)
            for x in range(np.uint64(col_count)):
                planes[target, target_row, start + x] = scratch[lane, source_left + x]


@kernel
def join_float_bytes(
    byte_planes: np.ndarray,
    skipped_cols: int,
    planes: np.ndarray,
    plane_indices: np.ndarray,
    top: int,
    left: int,
    col_count: int,
) -> None:
    """Reassemble float32 values, whose bytes TIFF's floating-point predictor stores separately.

    `byte_planes` has shape (samples, rows, 4, columns); `planes` is a uint32 view of the output.
    """
    source_left, start = np.uint64(skipped_cols), np.uint64(left)
    for i in range(len(plane_indices)):
        target = np.uint64(plane_indices[i])
        for row in range(np.uint64(byte_planes.shape[1])):
            target_row = np.uint64(top) + row
            for x in range(np.uint64(col_count)):
                col = source_left + x
                high = (
                    np.uint32(byte_planes[i, row, 0, col]) << 24 | byte_planes[i, row, 1, col] << 16
                )
                planes[target, target_row, start + x] = (
                    high | byte_planes[i, row, 2, col] << 8 | byte_planes[i, row, 3, col]
                )
