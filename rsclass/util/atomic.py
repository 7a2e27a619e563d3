"""Publish files atomically: write them in a staging directory, then rename them on success."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rsclass.errors import OutputError
from rsclass.util.durability import sync_directory, sync_file
from rsclass.util.paths import StrPath


@contextlib.contextmanager
def publish_files(
    outputs: Sequence[Path],
    inputs: Iterable[StrPath] = (),
    overwrite: bool = False,
    stale_paths: Sequence[Path] = (),
    staging_directory: Path | None = None,
) -> Iterator[Path]:
    """Yield a directory in which to write `outputs` by name, then commit them.

    The outputs share one directory. The first is the main output: it is locked, and renamed last.
    `stale_paths` would be mistaken for part of the new outputs, so they are validated like
    outputs, and deleted unless they are rewritten.

    An explicit `staging_directory` must be empty, and is left empty. No lock is then acquired,
    because the caller holds one for the output directory, and the caller flushes the files to disk.
    """
    main_output = outputs[0]
    if not main_output.name:
        raise OutputError(f"output={main_output} is a directory; expected a file path.")
    if staging_directory:
        staging_context = _reuse_staging_directory(staging_directory)
    else:
        staging_context = _create_staging_directory(main_output)
    with translate_write_errors(main_output), staging_context as directory:
        validate_replaceable([*outputs, *stale_paths], inputs, overwrite)
        yield directory
        commit_files(directory, outputs, stale_paths, sync=staging_directory is None)


@contextlib.contextmanager
def publish_file(
    output: StrPath, inputs: Iterable[StrPath] = (), overwrite: bool = False
) -> Iterator[Path]:
    """Yield the staged path of a single output, then commit it."""
    with publish_files([Path(output)], inputs, overwrite) as staging_directory:
        yield staging_directory / Path(output).name


def commit_files(
    staging_directory: Path, outputs: Sequence[Path], stale_paths: Sequence[Path], sync: bool = True
) -> None:
    """Delete the unstaged `stale_paths`, and rename the staged files, `outputs[0]` last.

    An old `outputs[0]` is deleted first, so that a killed process never leaves it beside new
    sidecars. With `sync`, the files and their directory are on disk when this returns.
    """
    staged_names = set(os.listdir(staging_directory))
    obsolete_paths = [path for path in stale_paths if path.name not in staged_names]
    staged_paths = [path for path in (*stale_paths, *outputs) if path.name in staged_names]
    if sync:
        for path in staged_paths:
            sync_file(staging_directory / path.name)

    def rename_files(pending_names: set[str]) -> None:
        if len(staged_paths) > 1 and outputs[0].name in pending_names:
            outputs[0].unlink(missing_ok=True)
        for path in obsolete_paths:
            path.unlink(missing_ok=True)
        for path in (*stale_paths, *reversed(outputs)):
            if path.name in pending_names:
                os.replace(os.path.join(staging_directory, path.name), path)

    try:
        rename_files(staged_names)
    except KeyboardInterrupt:
        # A partial commit would leave neither the old map nor the new one.
        rename_files(set(os.listdir(staging_directory)))
        raise
    if sync and outputs:
        sync_directory(outputs[0].parent)


def validate_replaceable(outputs: list[Path], inputs: Iterable[StrPath], overwrite: bool) -> None:
    """Reject an existing output, unless `overwrite` is set and it is a file other than an input."""
    existing_paths = [path for path in outputs if os.path.lexists(path)]
    if not existing_paths:
        return
    input_identities = {_get_file_identity(path) for path in inputs} - {None}
    for path in existing_paths:
        if _get_file_identity(path) in input_identities:
            raise OutputError(f"output={path} is one of the inputs. Choose another output path.")
        if path.is_dir():
            raise OutputError(f"output={path} is a directory; expected a file path.")
        if path.exists() and not path.is_file():
            raise OutputError(f"output={path} is not a regular file. Choose another output path.")
    if not overwrite:
        raise OutputError(f"{existing_paths[0]} already exists. Pass --overwrite to replace it.")


@contextlib.contextmanager
def translate_write_errors(output: Path) -> Iterator[None]:
    """Convert an OSError to an OutputError that names `output`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{output}: cannot be written: {error.strerror or error}.") from error


@contextlib.contextmanager
def lock_output(output: Path, lock_path: Path | None = None) -> Iterator[None]:
    """Lock every file with the stem of `output`. The lock is released if the process is killed."""
    from filelock import FileLock, Timeout

    lock_path = lock_path or output.with_name(f".{output.stem}.rsclass-lock")
    file_lock = FileLock(lock_path, timeout=0)
    try:
        file_lock.acquire()
    except Timeout:
        raise OutputError(
            f"{output}: locked by another rsclass run. "
            "Wait for it to finish, or choose another output path."
        ) from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            lock_path.unlink()
        file_lock.release()


@contextlib.contextmanager
def create_parent_directory(output: Path) -> Iterator[None]:
    """Create the missing parents of `output`. On failure, remove those that are still empty."""
    missing_directories = [parent for parent in output.parents if not parent.exists()]
    output.parent.mkdir(parents=True, exist_ok=True)
    for directory in missing_directories:
        sync_directory(directory.parent)
    try:
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            for directory in missing_directories:
                directory.rmdir()
        raise


@contextlib.contextmanager
def _create_staging_directory(output: Path) -> Iterator[Path]:
    directory = output.with_name(f".{output.stem}.rsclass-partial")
    with create_parent_directory(output), lock_output(output):
        if directory.exists():  # left by a killed process
            shutil.rmtree(directory)
        directory.mkdir()
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


@contextlib.contextmanager
def _reuse_staging_directory(directory: Path) -> Iterator[Path]:
    try:
        yield directory
    finally:
        for name in os.listdir(directory):
            os.unlink(directory / name)


def _get_file_identity(path: StrPath) -> tuple[int, int] | None:
    """Return the device and inode, which are equal for all links and paths to one file."""
    try:
        stat_result = os.stat(path)
    except OSError:
        return None
    return stat_result.st_dev, stat_result.st_ino
