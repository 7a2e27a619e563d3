"""Functions of GDAL's virtual file system that rasterio does not wrap."""

import ctypes
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any


@cache
def _load_gdal() -> ctypes.CDLL:
    """Load a rasterio extension, through which the symbols of its GDAL library resolve."""
    return ctypes.CDLL(import_module("rasterio._base").__file__)


def _get_function(name: str, result_type: Any, *argument_types: Any) -> Any:
    try:
        return ctypes.CFUNCTYPE(result_type, *argument_types)((name, _load_gdal()))
    except AttributeError:  # Windows does not search the dependencies of a library
        raise OSError(f"GDAL's {name} is unavailable on this platform") from None


def clear_remote_cache(path: str) -> None:
    """Discard the cached blocks and status of a remote file, which include failed requests."""
    with suppress(OSError):
        _get_function("VSICurlPartialClearCache", None, ctypes.c_char_p)(path.encode())


def read_virtual_file(path: str, max_bytes: int) -> bytes:
    """Read the first `max_bytes` of a path such as /vsis3/bucket/key."""
    pointer, size, string = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p
    open_file = _get_function("VSIFOpenExL", pointer, string, string, ctypes.c_int)
    read_file = _get_function("VSIFReadL", size, pointer, size, size, pointer)
    if not (file := open_file(path.encode(), b"rb", True)):
        message = _get_function("VSIGetLastErrorMsg", string)().decode(errors="replace")
        raise OSError(message or "no such object")
    try:
        content, buffer = bytearray(), ctypes.create_string_buffer(1 << 20)
        while len(content) < max_bytes and (count := read_file(buffer, 1, len(buffer), file)):
            content += buffer[:count]  # type: ignore[arg-type]
        if len(content) < max_bytes and not _get_function("VSIFEofL", ctypes.c_int, pointer)(file):
            raise OSError("the response is truncated")
        return bytes(content[:max_bytes])
    finally:
        _get_function("VSIFCloseL", ctypes.c_int, pointer)(file)
