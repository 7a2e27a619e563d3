"""Call a kernel, specialised to the types of its arguments."""

import ctypes
import threading
from typing import Any

import numpy as np

from rsclass.jit.constant import Constant

_RETURN_C_TYPES = {"v": None, "i": ctypes.c_int64, "f": ctypes.c_double}
_SCALAR_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
_FLOAT_TYPES = (float, np.floating)
_link_lock = threading.Lock()


class Kernel:
    """A callable for the function `name` of the kernel module `module`."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name
        self._specialisations: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        argument_types: list[Any] = []
        values: list[float] = []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                if not argument.flags.forc:
                    raise TypeError(f"{self.name} got a strided array; expected a contiguous one.")
                order = "C" if argument.flags.c_contiguous else "F"
                argument_types.append((argument.dtype, argument.ndim, order))
                # In CPython, id() is the object's pointer. The kernel reads the data pointer and
                # shape from it, which avoids a slow `array.ctypes` lookup for every argument.
                values.append(id(argument))
            elif type(argument) is Constant:
                argument_types.append(argument)
            else:
                scalar_type = float if isinstance(argument, _FLOAT_TYPES) else int
                argument_types.append(scalar_type)
                values.append(scalar_type(argument))
        signature = tuple(argument_types)
        function = self._specialisations.get(signature) or self._link_specialisation(signature)
        return function(*values)

    def _link_specialisation(self, signature: tuple[Any, ...]) -> Any:
        from rsclass.jit.cache import load_kernel

        with _link_lock:
            if signature not in self._specialisations:
                return_code, function_pointer = load_kernel(self.module, self.name, signature)
                c_types = [
                    _SCALAR_C_TYPES.get(argument_type, ctypes.c_void_p)
                    for argument_type in signature
                    if type(argument_type) is not Constant
                ]
                prototype = ctypes.CFUNCTYPE(_RETURN_C_TYPES[return_code], *c_types)
                self._specialisations[signature] = prototype(function_pointer)
            return self._specialisations[signature]
