"""Explicit SIMD for kernels: a numba vector type, its intrinsics, and an LLVM IR vector builder.

LLVM cannot vectorise across pixels around a loop whose band count is unknown at compile time.
Explicit vectors are several times faster, and one kernel serves every band count.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANE_COUNT = 8  # of the vectors of a VectorBuilder
_FLOAT32_LANE_COUNT = 16  # of a Vector; half as many float64 lanes fill the same registers


class Vector(types.Type):
    """The numba type of a SIMD vector of floats."""

    def __init__(self, element_type: Any) -> None:
        self.element_type = element_type
        self.lane_count = _FLOAT32_LANE_COUNT // (2 if element_type == types.float64 else 1)
        super().__init__(f"Vector({element_type})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Vector) -> None:
        element_type = manager.lookup(vector_type.element_type).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, vector_type.lane_count))


class VectorBuilder:
    """Emits LLVM IR for vectors of array elements, to convert between pixels and band planes."""

    def __init__(
        self, context: Any, builder: Any, array_type: Any, lane_count: int = LANE_COUNT
    ) -> None:
        self.context, self.builder = context, builder
        self.type = ir.VectorType(context.get_data_type(array_type.dtype), lane_count)
        self.zero = self.type(None)

    def get_pointer(self, array_type: Any, array: Any, index: Any) -> Any:
        """Return a pointer to the vector that starts at the flat `index` of `array`."""
        data = self.context.make_array(array_type)(self.context, self.builder, array).data
        return self.builder.bitcast(self.builder.gep(data, [index]), self.type.as_pointer())

    def compute_index(self, start: Any, count: Any, step: Any) -> Any:
        """Compute `start + count * step`."""
        return self.builder.add(start, self.builder.mul(count, step))

    def shuffle(self, first: Any, second: Any, lane_indices: list[int]) -> Any:
        """Select lanes from the concatenation of two vectors."""
        mask = ir.VectorType(ir.IntType(32), len(lane_indices))(lane_indices)
        return self.builder.shuffle_vector(first, second, mask)

    def transpose(self, rows: list[Any]) -> list[Any]:
        """Transpose an 8 x 8 matrix in three rounds of interleaving."""
        half = LANE_COUNT // 2
        interleaved = [lane + offset for lane in range(half) for offset in (0, LANE_COUNT)]
        for _ in range(3):
            rows = [
                self.shuffle(rows[row], rows[row + half], [lane + shift for lane in interleaved])
                for row in range(half)
                for shift in (0, half)
            ]
        return rows


def _emit_broadcast(
    context: Any, builder: Any, value: Any, value_type: Any, vector_type: Vector
) -> Any:
    """Copy a scalar to every lane. Return a vector unchanged."""
    if isinstance(value_type, Vector):
        return value
    undefined = ir.Constant(context.get_value_type(vector_type), ir.Undefined)
    scalar = context.cast(builder, value, value_type, vector_type.element_type)
    vector = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    zero_mask = ir.VectorType(ir.IntType(32), vector_type.lane_count)(None)
    return builder.shuffle_vector(vector, undefined, zero_mask)


def _make_lanewise_generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a code generator that broadcasts scalar operands, then calls `emit`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            _emit_broadcast(context, builder, value, value_type, signature.return_type)
            for value, value_type in zip(values, signature.args)
        ]
        return emit(builder, *operands)

    return generate_code


def _make_llvm_generator(intrinsic_name: str) -> Callable[..., Any]:
    def emit_call(builder: Any, *operands: Any) -> Any:
        vector_type = operands[0].type
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(vector_type, [vector_type] * len(operands)),
            f"llvm.{intrinsic_name}.v{vector_type.count}{vector_type.element.intrinsic_name}",
        )
        return builder.call(function, operands)

    return _make_lanewise_generator(emit_call)


def _emit_pointer(context: Any, builder: Any, signature: Any, values: Any, lane_count: int) -> Any:
    """Return a vector pointer for an intrinsic whose first arguments are an array and an index."""
    array_type, index_type = signature.args[:2]
    index = context.cast(builder, values[1], index_type, types.intp)
    vectors = VectorBuilder(context, builder, array_type, lane_count)
    return vectors.get_pointer(array_type, values[0], index)


def _define_operator(operation: Any, emit: Callable[..., Any]) -> None:
    type_callable(operation)(lambda _: lambda a, b: a if isinstance(a, Vector) else None)
    lower_builtin(operation, Vector, types.Any)(_make_lanewise_generator(emit))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


@intrinsic
def load_vector(_: Any, array: Any, index: Any) -> Any:
    """Load the vector that starts at the flat `index` of a contiguous array."""
    vector_type = Vector(array.dtype)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, values, vector_type.lane_count)
        return builder.load(pointer, align=1)

    return vector_type(array, index), generate_code


@intrinsic
def store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store a vector at the flat `index`. Values are truncated if `array` holds integers."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _emit_pointer(context, builder, signature, values, vector.lane_count)
        value = values[2]
        if isinstance(array.dtype, types.Integer):
            value = builder.fptosi(value, pointer.type.pointee)
        builder.store(value, pointer, align=1)

    return types.void(array, index, vector), generate_code


@intrinsic
def transpose_tile(
    _: Any, source: Any, start: Any, stride: Any, target: Any, target_start: Any, target_stride: Any
) -> Any:
    """Transpose LANE_COUNT rows of LANE_COUNT values, at flat indices of arrays of one dtype."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vectors = VectorBuilder(context, builder, source)

        def get_row_pointer(array_type: Any, arguments: Any, row: int) -> Any:
            array, start, stride = arguments
            index = vectors.compute_index(start, start.type(row), stride)
            return vectors.get_pointer(array_type, array, index)

        pointers = [get_row_pointer(source, values[:3], row) for row in range(LANE_COUNT)]
        columns = vectors.transpose([builder.load(pointer, align=1) for pointer in pointers])
        for row, column in enumerate(columns):
            builder.store(column, get_row_pointer(target, values[3:], row), align=1)

    return types.void(source, types.int64, types.int64, target, types.int64, types.int64), generate


@intrinsic
def fill_vector(_: Any, array: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane, in the dtype of `array`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _emit_broadcast(context, builder, values[1], scalar, signature.return_type)

    return Vector(array.dtype)(array, scalar), generate_code


@intrinsic
def get_lane_count(_: Any, array: Any) -> Any:
    """Return the number of elements of `array` that `load_vector` reads."""
    lane_count = Vector(array.dtype).lane_count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, lane_count)


@intrinsic
def select_if_less(_: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    """Select `if_less` in the lanes where a < b, and `otherwise` in the other lanes."""

    def emit_select(builder: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), if_less, otherwise)

    return a(a, b, if_less, otherwise), _make_lanewise_generator(emit_select)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Compute a * b + c."""
    return a(a, b, c), _make_llvm_generator("fmuladd")


@intrinsic
def compute_abs(_: Any, vector: Any) -> Any:
    return vector(vector), _make_llvm_generator("fabs")


@intrinsic
def compute_sqrt(_: Any, vector: Any) -> Any:
    return vector(vector), _make_llvm_generator("sqrt")


@intrinsic
def compute_floor(_: Any, vector: Any) -> Any:
    return vector(vector), _make_llvm_generator("floor")


@intrinsic
def convert_bits(_: Any, vector: Any) -> Any:
    """Reinterpret each lane as a signed integer, and convert that integer to a float."""

    def emit_conversion(builder: Any, value: Any) -> Any:
        integers = ir.VectorType(ir.IntType(vector.element_type.bitwidth), vector.lane_count)
        return builder.sitofp(builder.bitcast(value, integers), value.type)

    return vector(vector), _make_lanewise_generator(emit_conversion)


@intrinsic
def compute_power(_: Any, vector: Any, exponent: Any) -> Any:
    """Compute vector ** exponent. This calls libm for each lane, so it is slow."""
    return vector(vector, exponent), _make_llvm_generator("pow")


@intrinsic
def count_trailing_zeros(_: Any, integer: Any) -> Any:
    """Return the index of the lowest set bit of a scalar integer."""
    return integer(integer), lambda _, builder, __, values: builder.cttz(*values, cgutils.false_bit)
