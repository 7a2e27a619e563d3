"""Cache the machine code of kernels on disk, and link it into this process."""

import logging
import os
import re
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

log = logging.getLogger("rsclass")

_ENTRY_SYMBOL = "rsclass_kernel"
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT_PATTERN = re.compile(rb"(?:from|import) (rsclass[\w.]*)")
_libraries: list[Any] = []  # garbage collection of a library would unload its code


def load_kernel(module: str, name: str, signature: tuple[Any, ...]) -> tuple[str, int]:
    """Return a kernel's return type code and function pointer. Compile it on a cache miss."""
    source_checksum = compute_source_checksum(module)
    cache_key = f"{module}.{name}{signature}{_describe_toolchain()}{source_checksum}".encode()
    path = _get_cache_directory() / f"{name}-{zlib.crc32(cache_key):08x}.o"
    payload = _read_payload(path, cache_key)
    if payload is None:
        _log_once("Compiling kernels for this processor and data type. Later runs reuse them.")
        from rsclass.jit.build import compile_kernel

        payload = compile_kernel(module, name, signature, _get_target_machine(), _ENTRY_SYMBOL)
        _write_payload(path, cache_key, payload)
    return_code, object_file = chr(payload[0]), payload[1:]
    builder = llvm.JITLibraryBuilder().add_object_img(object_file).add_current_process()
    library = builder.export_symbol(_ENTRY_SYMBOL).link(_get_linker(), f"kernel{len(_libraries)}")
    _libraries.append(library)
    return return_code, library[_ENTRY_SYMBOL]


@cache
def compute_source_checksum(module: str, source_root: Path = _SOURCE_ROOT) -> int:
    """Compute a checksum of `module` and of every rsclass module that it imports, transitively.

    Imports, which are all absolute, are read from the text because executing them would load
    numba. An import from a package counts as an import of all its modules.
    """
    sources: dict[Path, bytes] = {}
    pending_modules = [module]
    while pending_modules:
        stem = source_root.joinpath(*pending_modules.pop().split("."))
        paths = stem.glob("*.py") if (stem / "__init__.py").exists() else [stem.with_suffix(".py")]
        for path in paths:
            if path not in sources and path.exists():
                sources[path] = path.read_bytes()
                pending_modules += map(bytes.decode, _IMPORT_PATTERN.findall(sources[path]))
    return zlib.crc32(b"".join(sources[path] for path in sorted(sources)))


def _get_cache_directory() -> Path:
    if directory := os.environ.get("RSCLASS_CACHE_DIR"):
        return Path(directory)
    from platformdirs import user_cache_path

    return user_cache_path("rsclass")


def _build_checksum_header(cache_key: bytes, payload: bytes) -> bytes:
    """Build the header that detects corrupt or mismatched code, which would crash the process."""
    return cache_key + zlib.crc32(payload).to_bytes(4)


def _read_payload(path: Path, cache_key: bytes) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    payload = content[len(cache_key) + 4 :]  # the header is the key and a 4-byte CRC
    is_valid = payload and content.startswith(_build_checksum_header(cache_key, payload))
    return payload if is_valid else None


def _write_payload(path: Path, cache_key: bytes, payload: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_build_checksum_header(cache_key, payload) + payload)
    except OSError:
        _log_once(
            f"The kernel cache {path.parent} is not writable, so every run compiles. "
            "Set RSCLASS_CACHE_DIR."
        )


@cache
def _log_once(message: str) -> None:
    log.info(message)


@cache
def _describe_toolchain() -> str:
    features = llvm.get_host_cpu_features().flatten()
    return f"{llvmlite.__version__} {llvm.get_process_triple()} {object.__basicsize__} {features}"


@cache
def _get_target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=3,
        reloc="pic",
        jit=True,
    )


@cache
def _get_linker() -> Any:
    return llvm.create_lljit_compiler(_get_target_machine(), suppress_errors=True)
