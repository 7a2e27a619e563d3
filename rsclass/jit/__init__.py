"""Numba kernels that run without importing numba.

Importing numba and loading its cache takes over half a second, a third of a Landsat run. Each
kernel is therefore compiled once per combination of argument types, cached as machine code, and
afterwards linked by llvmlite alone. Calls release the GIL.

Kernel modules import numba, so only `build` imports them. A kernel takes contiguous arrays, ints
and floats, and returns a number or None. It must not allocate or raise: an exception terminates
the process.
"""

from rsclass.jit.call import Kernel
from rsclass.jit.constant import Constant

__all__ = ["Constant", "Kernel"]
