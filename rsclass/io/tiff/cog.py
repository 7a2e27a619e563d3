"""Rewrite a finished GeoTIFF as a COG, or with the user's creation options."""

import errno
import logging
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
import rasterio.shutil
from rasterio.errors import RasterioError

from rsclass.errors import OptionError, OutputError
from rsclass.geo.grid import MAP_TILE_SIZE, Grid
from rsclass.io.gdal_errors import CPLE_BaseError
from rsclass.io.tiff.write import open_dataset
from rsclass.options import WriteOptions


def rewrite_geotiff(path: Path, options: WriteOptions, resampling: str, jobs: int) -> None:
    """Replace `path` with a copy in the layout of `options`, after verifying the copy."""
    if options.cog:
        layout = {"driver": "COG", "OVERVIEW_RESAMPLING": resampling}
    else:
        layout = {"driver": "GTiff", "TILED": "YES"}
    user_options = {key.upper(): str(value) for key, value in options.co.items()}
    default_options = {"COMPRESS": "DEFLATE", "BIGTIFF": "IF_SAFER", "NUM_THREADS": str(jobs)}
    if options.cog and "COMPRESS" not in user_options:
        default_options["LEVEL"] = "3"
    # Checked here, because libtiff prints to stderr when the disk is full.
    if shutil.disk_usage(path.parent).free < 2 * path.stat().st_size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    copy_path = path.with_name("recoded-" + path.name)
    expected_files = {*os.listdir(path.parent), copy_path.name, f"{copy_path.name}.aux.xml"}
    options_text = ", ".join(f"{key}={value}" for key, value in user_options.items()) or "--cog"
    with rasterio.Env(GDAL_CACHEMAX=64 << 20), _reject_unknown_options():
        try:
            rasterio.shutil.copy(path, copy_path, **(default_options | layout | user_options))
            is_identical = _compute_fingerprint(copy_path) == _compute_fingerprint(path)
        except (RasterioError, CPLE_BaseError) as error:
            raise OutputError(
                f"{path.name}: cannot be written with {options_text}: {error}"
            ) from error
    if not is_identical:
        raise OutputError(
            f"{path.name}: written with {options_text}, it differs from the original. "
            "Use options that preserve every pixel, tag and coordinate."
        )
    if extra_files := set(os.listdir(path.parent)) - expected_files:
        suffix = Path(min(extra_files)).suffix
        raise OptionError(
            f"--co {options_text} creates a {suffix} file, which rsclass does not publish. "
            "Omit the option: the GeoTIFF contains the same information."
        )
    Path(f"{copy_path}.aux.xml").unlink(missing_ok=True)  # the original's .aux.xml remains valid
    os.replace(copy_path, path)


def _compute_fingerprint(path: Path) -> tuple[object, ...]:
    """Return the pixel checksum and metadata of a GeoTIFF, ignoring any `.aux.xml`."""
    with rasterio.Env(GDAL_PAM_ENABLED="NO"), open_dataset(path) as raster:
        grid, checksum = Grid.from_dataset(raster), 0
        for window in grid.iter_windows(512, max(2, 16 // raster.count) * MAP_TILE_SIZE):
            checksum = zlib.crc32(raster.read(window=window), checksum)
        tags = {key: text for key, text in raster.tags().items() if "CLASS_" in key}
        georeferencing = bool(grid.crs), grid.transform, len(grid.gcps), bool(grid.rpcs)
        return checksum, grid.shape, georeferencing, tags, str(raster.nodata), raster.colorinterp


@contextmanager
def _reject_unknown_options() -> Iterator[None]:
    """Raise OptionError if GDAL logs a warning about a creation option.

    GDAL ignores an invalid option after a warning, and rasterio exposes neither the validation nor
    an error code for it. This must match the warning's text on rasterio's private loggers.
    """
    messages: list[str] = []

    def collect_warning(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if record.levelno >= logging.WARNING and "creation option" in message:
            messages.append(message.split(" in ", 1)[-1])
        return True

    loggers = [logging.getLogger(name) for name in ("rasterio._env", "rasterio._err")]
    for logger in loggers:
        logger.addFilter(collect_warning)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(collect_warning)
    if messages:
        raise OptionError(f"--co: {messages[0].rstrip('.')}.")
