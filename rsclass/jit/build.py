"""Compile a kernel to an object file that does not depend on numba's runtime.

numba has no public API for this, so the module uses its internals: the `_nrt` option, the compiler
lock, `cgutils`, `_getvalue`, `numba.config` and the symbol `numba_gil_ensure`. pyproject.toml
therefore sets upper bounds on numba and llvmlite. Raise them once the tests pass with an empty
RSCLASS_CACHE_DIR.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from rsclass.jit.constant import Constant

# Reference counting and exceptions are disabled because they need numba's runtime.
_COMPILE_OPTIONS = {"_nrt": False, "error_model": "numpy"}
# Python type: (return type code in the cache file, numba type)
_SCALAR_TYPES = {None: ("v", types.void), int: ("i", types.int64), float: ("f", types.float64)}
# numba acquires the GIL before it reports an exception. Defining that call as a trap removes the
# remaining error path, even where the optimiser cannot prove that the path is unreachable.
_TRAP_ON_ERROR = """
declare void @llvm.trap()
define void @numba_gil_ensure(ptr %state) {
  call void @llvm.trap()
  unreachable
}
"""


def kernel(function: Callable[..., Any]) -> Any:
    """Decorate a kernel, or a function that kernels call.

    The return annotation of a kernel (None, int or float) sets its C return type.
    """
    with _override_numba_config():
        return numba.njit(
            function,
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
            forceinline=True,
            **_COMPILE_OPTIONS,
        )


def compile_kernel(
    module: str, name: str, signature: tuple[Any, ...], target_machine: Any, symbol: str
) -> bytes:
    """Return a one-byte return type code, followed by an object file that exports `symbol`."""
    namespace = {**vars(import_module(module)), "_view_array": _view_array}
    return_code, return_type = _SCALAR_TYPES[namespace[name].py_func.__annotations__["return"]]
    parameters, arguments = _build_entry_signature(signature)
    # numba compiles bytecode, so an entry point with this arity and these constants is generated
    # as source. The text comes only from Kernel and Constant objects in rsclass.
    exec(f"def entry({', '.join(parameters)}): return {name}({', '.join(arguments)})", namespace)
    with _override_numba_config():
        compile_entry = numba.cfunc(return_type(*parameters.values()), **_COMPILE_OPTIONS)
        entry = compile_entry(namespace["entry"])

    llvm_module = llvm.parse_assembly(entry.inspect_llvm())
    llvm_module.link_in(llvm.parse_assembly(_TRAP_ON_ERROR))
    for value in (*llvm_module.functions, *llvm_module.global_variables):
        if value.name == entry.native_name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    tuning_options = llvm.create_pipeline_tuning_options(speed_level=2)
    pass_builder = llvm.create_pass_builder(target_machine, tuning_options)
    pass_builder.getModulePassManager().run(llvm_module, pass_builder)
    for function in llvm_module.functions:
        if function.name.startswith(("numba_", "NRT_", "Py")):
            raise TypeError(f"{module}.{name} calls {function.name} in numba's runtime.")
    return return_code.encode() + target_machine.emit_object(llvm_module)


@contextmanager
def _override_numba_config() -> Iterator[None]:
    """Enable numba's JIT and disable its optimiser, then restore the caller's configuration.

    Kernels use intrinsics that cannot be interpreted, so NUMBA_DISABLE_JIT must not apply to them.
    numba would optimise each function again for every caller; `compile_kernel` optimises once.
    """
    config: Any = numba.config
    with global_compiler_lock:
        config.reload_config()  # a reload during compilation would undo the override
        optimisation_level, is_jit_disabled = config.OPT, config.DISABLE_JIT
        config.OPT, config.DISABLE_JIT = type(optimisation_level)(0), False
        try:
            yield
        finally:
            config.OPT, config.DISABLE_JIT = optimisation_level, is_jit_disabled


def _build_entry_signature(signature: tuple[Any, ...]) -> tuple[dict[str, Any], list[str]]:
    """Return the entry point's C parameters, and the source of each argument of the kernel."""
    parameters: dict[str, Any] = {}
    arguments = []
    for index, argument_type in enumerate(signature):
        name = f"_{index}"
        if isinstance(argument_type, Constant):
            arguments.append(str(argument_type.value))
        elif argument_type in (int, float):
            parameters[name] = _SCALAR_TYPES[argument_type][1]
            arguments.append(name)
        else:
            dtype, ndim, order = argument_type
            parameters[name] = types.CPointer(numba.from_dtype(dtype))
            arguments.append(f"_view_array({name}, {ndim}, '{order}')")
    return parameters, arguments


@intrinsic(prefer_literal=True)
def _view_array(_: Any, pointer: Any, ndim: Any, order: Any) -> Any:
    """View the numpy array object at `pointer`, which is typed as a pointer to its elements."""
    array_type = types.Array(pointer.dtype, ndim.literal_value, order.literal_value)

    def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
        object_pointer, axes = values[0], range(array_type.ndim)

        def load_field(index: int, field_type: Any) -> Any:
            # numpy's C ABI fixes this layout: `data`, `nd` and `dimensions` follow the header.
            offset = object.__basicsize__ + index * types.intp.bitwidth // 8
            return builder.load(
                cgutils.pointer_add(builder, object_pointer, offset, field_type.as_pointer())
            )

        data = load_field(0, object_pointer.type)
        dimensions = load_field(2, cgutils.intp_t.as_pointer())
        shape = [builder.load(cgutils.gep(builder, dimensions, axis)) for axis in axes]
        item_size = context.get_constant(types.intp, context.get_abi_sizeof(data.type.pointee))
        strides, stride = [item_size] * len(axes), item_size
        for axis in sorted(axes, reverse=array_type.layout == "C"):
            strides[axis], stride = stride, builder.mul(stride, shape[axis])
        array = context.make_array(array_type)(context, builder)
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None
        )
        return array._getvalue()

    return array_type(pointer, ndim, order), generate_code
