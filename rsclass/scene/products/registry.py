"""The product families. To add one, list its reader and its file name matcher here."""

from collections.abc import Callable
from functools import partial

from rsclass.io.filesystem import FileSystem
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.contents import FileGroup, SceneContents
from rsclass.scene.filenames import BAND_FILES, FilenameMatch, FileType, match_band_filename
from rsclass.scene.products.band_files import read_named_bands
from rsclass.scene.products.eopf import match_eopf_filename, read_eopf
from rsclass.scene.products.generic import read_raster
from rsclass.scene.products.hls import match_hls_filename, read_hls
from rsclass.scene.products.landsat import match_landsat_filename, read_landsat
from rsclass.scene.products.planet import match_planet_filename, read_planet
from rsclass.scene.products.sentinel2 import match_safe_filename, read_sentinel2
from rsclass.scene.products.snap import match_snap_filename, read_snap
from rsclass.scene.products.theia import match_theia_filename, read_theia

Reader = Callable[[FileSystem, FileGroup, ReadOptions], SceneContents]


def _read_bands_or_stack(
    reader: Reader, store: FileSystem, group: FileGroup, options: ReadOptions
) -> SceneContents:
    """Call `reader`, unless the only band file is a stack that was named after one of its bands."""
    paths = [
        path
        for path in group.paths
        if (match := match_product_filename(path)) and match.file_type is FileType.BAND
    ]
    if len(paths) == 1 and len((raster := Raster(store.get_location(paths[0]))).header.bands) > 1:
        return read_raster(raster, options)
    return reader(store, group, options)


# By FilenameMatch.family.
PRODUCT_READERS: dict[str, Reader] = {
    "landsat": partial(_read_bands_or_stack, read_landsat),
    "hls": partial(_read_bands_or_stack, read_hls),
    "planet": read_planet,
    "sentinel2": read_sentinel2,
    "theia": partial(_read_bands_or_stack, read_theia),
    "snap": read_snap,
    "eopf": read_eopf,
    BAND_FILES: read_named_bands,
}


def match_product_filename(path: str) -> FilenameMatch | None:
    """Return the product that a path belongs to. The least specific matcher is the last."""
    return (
        match_snap_filename(path)
        or match_landsat_filename(path)
        or match_hls_filename(path)
        or match_planet_filename(path)
        or match_theia_filename(path)
        or match_eopf_filename(path)
        or match_safe_filename(path)
        or match_band_filename(path)
    )
