"""Convert cluster labels to class values, and accumulate each cluster's band sums."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rsclass.jit.build import kernel
from rsclass.jit.simd import LANE_COUNT, VectorBuilder

# One SIMD vector sums this many bands; its last lane counts pixels.
BANDS_PER_GROUP = LANE_COUNT - 1


@intrinsic
def _accumulate_pixels(
    _: Any, values: Any, first_band: Any, vector_count: Any, row_indices: Any, sums: Any
) -> Any:
    """Add one band group of `vector_count * LANE_COUNT` pixels to `sums[row_indices]`."""

    # Emitting LLVM IR needs numba's cgutils: numba does not vectorise a transpose and scatter.
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value_array, first_band, vector_count, index_array, sum_array = arguments
        inputs, outputs = (
            VectorBuilder(context, builder, values),
            VectorBuilder(context, builder, sums),
        )
        shape = context.make_array(values)(context, builder, value_array).shape
        band_count, pixel_count = cgutils.unpack_tuple(builder, shape)
        index_data = context.make_array(row_indices)(context, builder, index_array).data
        int64 = first_band.type
        band_offsets = []
        for lane in range(BANDS_PER_GROUP):
            # A lane beyond the last band reads `first_band` again, and its sum is ignored.
            band = builder.add(first_band, int64(lane))
            is_present = builder.icmp_signed("<", band, band_count)
            band = builder.select(is_present, band, first_band)
            band_offsets.append(builder.mul(band, pixel_count))
        with cgutils.for_range(builder, vector_count) as loop:
            start = builder.mul(loop.index, int64(LANE_COUNT))
            band_vectors = [
                builder.load(
                    inputs.get_pointer(values, value_array, builder.add(offset, start)), align=1
                )
                for offset in band_offsets
            ]
            ones = inputs.type([1] * LANE_COUNT)
            for lane, pixel in enumerate(inputs.transpose([*band_vectors, ones])):
                row = builder.load(builder.gep(index_data, [builder.add(start, int64(lane))]))
                row_offset = builder.mul(builder.zext(row, int64), int64(LANE_COUNT))
                pointer = outputs.get_pointer(sums, sum_array, row_offset)
                total = emit_addition(builder, builder.load(pointer, align=1), pixel)
                builder.store(total, pointer, align=1)

    def emit_addition(builder: Any, total: Any, pixel: Any) -> Any:
        """Convert `pixel` to the type of `total`, and add the two."""
        if isinstance(values.dtype, types.Float):
            return builder.fadd(total, builder.fpext(pixel, total.type))
        if isinstance(sums.dtype, types.Float):
            convert = builder.sitofp if values.dtype.signed else builder.uitofp
            return builder.fadd(total, convert(pixel, total.type))
        extend = builder.sext if values.dtype.signed else builder.zext
        return builder.add(total, extend(pixel, total.type))

    return types.void(values, types.int64, types.int64, row_indices, sums), generate_code


@kernel
def assign_classes(
    values: np.ndarray,
    status: np.ndarray,
    labels: np.ndarray,
    squared_distances: np.ndarray,
    squared_far_distance: float,
    class_by_row: np.ndarray,
    classes: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Fill `classes`, add `values` to `sums`, and count the pixels beyond the far distance.

    `class_by_row` and `sums` have four rows per cluster, used in rotation so that the additions of
    adjacent pixels are independent. Their last cluster receives the invalid pixels. `sums` has
    shape (band groups, rows, 8): seven band sums, then the pixel count. `labels` is overwritten
    with row indices.
    """
    pixel_count = np.uint64(len(status))
    invalid_label, threshold = (
        np.int32(len(class_by_row) // 4 - 1),
        np.float32(squared_far_distance),
    )
    far_count = np.int32(0)
    for i in range(pixel_count):
        is_valid, label = status[i] == 0, labels[i]
        labels[i] = (label if is_valid else invalid_label) * 4 + (np.int32(i) & 3)
        far_count = np.int32(far_count + (is_valid & (squared_distances[i] > threshold)))
    for i in range(pixel_count):
        classes[i] = class_by_row[np.uint32(labels[i])]
    vector_count = len(status) // LANE_COUNT
    for group in range(len(sums)):
        first_band = group * BANDS_PER_GROUP
        _accumulate_pixels(values, first_band, vector_count, labels, sums[group])
        for pixel in range(vector_count * LANE_COUNT, len(status)):  # the remainder, in scalar code
            for band in range(first_band, min(first_band + BANDS_PER_GROUP, len(values))):
                sums[group, labels[pixel], band - first_band] += values[band, pixel]
            sums[group, labels[pixel], BANDS_PER_GROUP] += 1
    return np.int64(far_count)  # type: ignore[return-value]
