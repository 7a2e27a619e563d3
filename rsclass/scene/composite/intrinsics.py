"""LLVM operations for the selection kernel, which numba does not provide without its runtime."""

from typing import Any

from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from rsclass.scene.composite.layout import CHUNK_PIXELS


@intrinsic
def cast_pointer(_: Any, address: Any, array: Any) -> Any:
    """Convert an address to a pointer to the element type of `array`."""
    pointer_type = types.CPointer(array.dtype)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer_type))

    return pointer_type(address, array), generate


@intrinsic
def select(_: Any, condition: Any, first: Any, second: Any) -> Any:
    """Return `first` if `condition` is true, and otherwise `second`, without a branch."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.select(*arguments)

    return first(condition, first, first), generate


@intrinsic
def view_rows(_: Any, array: Any, first_row: Any, row_count: Any) -> Any:
    """View rows of a scratch array. A constant stride proves to LLVM that they are disjoint."""
    view_type = types.Array(array.dtype, 2, "C")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        width, stride, item_size = (
            context.get_constant(types.intp, size) for size in (CHUNK_PIXELS, 4 * CHUNK_PIXELS, 4)
        )
        data = context.make_array(array)(context, builder, arguments[0]).data
        data = builder.gep(data, [builder.mul(arguments[1], width)])
        view = context.make_array(view_type)(context, builder)
        populate_array(view, data, [arguments[2], width], [stride, item_size], item_size, None)
        return view._getvalue()

    return view_type(array, types.intp, types.intp), generate
