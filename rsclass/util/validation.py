"""Checks of option values. A failed check raises OptionError."""

import math
import reprlib
from numbers import Integral, Real
from os import PathLike
from typing import Any

from rsclass.errors import OptionError


def require_value(is_valid: bool, name: str, value: object, expected: str) -> None:
    """Raise an error that names the option, its value and the `expected` values."""
    if not is_valid:
        raise OptionError(f"{name} is {reprlib.repr(value)}; expected {expected}.")


def require_path(name: str, value: object, optional: bool = False) -> None:
    is_valid = isinstance(value, str | PathLike) or (optional and value is None)
    require_value(is_valid, name, value, "a path")


def require_booleans(**values: Any) -> None:
    """Reject other types, since a string such as "no" would evaluate as True."""
    for name, value in values.items():
        is_numpy_boolean = getattr(value, "dtype", None) == "bool"
        require_value(is_numpy_boolean or isinstance(value, int), name, value, "True or False")


def is_integer(value: object, minimum: int, maximum: float = math.inf) -> bool:
    is_integral = isinstance(value, Integral) and not isinstance(value, bool)
    return is_integral and minimum <= value <= maximum  # type: ignore[operator]


def is_finite(value: Any) -> bool:
    try:
        return not isinstance(value, bool) and isinstance(value, Real) and math.isfinite(value)
    except OverflowError:
        return False


def is_positive(value: Any) -> bool:
    return is_finite(value) and value > 0


def is_keyword(value: object, *keywords: str) -> bool:
    """Compare strings only, since `==` on an array returns an array."""
    return isinstance(value, str) and value in keywords


def parse_tuple(name: str, value: Any, item_type: Any, expected: str) -> tuple[Any, ...] | None:
    """Convert a comma-separated string, a single item or a sequence to a tuple."""
    if value is None:
        return None
    try:
        items = tuple(map(str.strip, value.split(",")) if isinstance(value, str) else value)
    except TypeError:
        items = (value,)
    is_valid = all(isinstance(item, item_type) and not isinstance(item, bool) for item in items)
    require_value(is_valid, name, value, expected)
    return items
