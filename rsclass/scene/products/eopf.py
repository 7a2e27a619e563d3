"""Sentinel-2 in ESA's EOPF format: a Zarr store with one array for each band and resolution."""

import json
import os
import re
from dataclasses import replace

from rasterio.crs import CRS
from rasterio.errors import CRSError

from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name, is_remote
from rsclass.options import ReadOptions
from rsclass.scene.contents import FileGroup, SceneContents
from rsclass.scene.filenames import FilenameMatch, FileType, get_directory
from rsclass.scene.products.common import create_metadata_error
from rsclass.scene.products.sentinel2 import parse_sentinel2_key, read_sentinel2_files

_STORE_NAME = re.compile(r"S(2[A-D]_|02)MSIL(1C|2A)_.*", re.IGNORECASE)
_ARRAY_GROUPS = ("measurements/reflectance", "conditions/mask/l2a_classification")
_EPSG_ATTRIBUTE = re.compile(
    rb'"(?:horizontal_CRS_code|proj:epsg|proj:code)":\s*"?(?:EPSG:)?(\d{4,5})', re.IGNORECASE
)


def match_eopf_filename(path: str) -> FilenameMatch | None:
    """Match the directory of a store by its name or, if it was renamed, by its contents."""
    stem, extension = os.path.splitext(get_base_name(path))
    if extension.lower() == ".zarr" and (
        _STORE_NAME.fullmatch(stem) or os.path.isdir(os.path.join(path, _ARRAY_GROUPS[0]))
    ):
        return FilenameMatch("eopf", get_directory(path.rstrip("/")), stem, FileType.METADATA)
    return None


def read_eopf(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    root = group.paths[0].rstrip("/")
    files = [
        (key, path)
        for path in _list_arrays(store, root)
        if (key := parse_sentinel2_key(get_base_name(path)))
    ]
    contents = read_sentinel2_files(store, store.get_label(root), files, options)
    # GDAL reads the geotransform from the coordinate arrays, but not the CRS from the attributes.
    crs = _read_crs(store, root, files[0][1])
    rasters = [layer.raster for layer in contents.layers]
    for raster in rasters + [quality.raster for quality in contents.quality]:
        grid = raster.header.grid
        raster.override_grid(replace(grid, crs=grid.crs or crs))
    return contents


def _list_arrays(store: FileSystem, root: str) -> list[str]:
    if is_remote(root):  # a server cannot be listed, but the consolidated metadata names each array
        path = f"{root}/.zmetadata"
        try:
            keys = [str(key) for key in json.loads(store.read(path))["metadata"]]
        except (ValueError, KeyError, TypeError):
            raise create_metadata_error(store.get_label(path), "it lists no arrays") from None
        return [
            f'ZARR:"{store.get_location(root).path}":/{key.removesuffix("/.zarray")}'
            for key in keys
            if key.startswith(_ARRAY_GROUPS) and key.endswith("/.zarray")
        ]
    return [
        array
        for array_group in _ARRAY_GROUPS
        for resolution in store.list_directory(store.join_path(root, array_group))[1]
        for array in store.list_directory(resolution)[1]
    ]


def _read_crs(store: FileSystem, root: str, array: str) -> CRS | None:
    """Read the attributes of the store, or else those of an array, in Zarr version 2 or 3."""
    paths = [
        store.join_path(node, name) for node in (root, array) for name in (".zattrs", "zarr.json")
    ]
    for path in [f"{root}/.zmetadata"] if is_remote(root) else filter(store.exists, paths):
        if match := _EPSG_ATTRIBUTE.search(store.read(path)):
            try:
                return CRS.from_epsg(int(match[1]))
            except CRSError as error:
                raise create_metadata_error(store.get_label(path), str(error)) from None
    return None
