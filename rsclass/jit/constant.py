"""Compile-time arguments of kernels."""

from typing import NamedTuple


class Constant(NamedTuple):
    """An argument fixed at compile time: an integer, or a function name in the kernel's module."""

    value: int | str
