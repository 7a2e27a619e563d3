"""Group input files into scenes."""

import logging
import re
from collections.abc import Sequence

from rsclass.bands.names import is_derived_layer
from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name, is_remote, redact_url
from rsclass.io.raster import Raster
from rsclass.scene.contents import FileGroup
from rsclass.scene.discovery.input_files import InputFile
from rsclass.scene.discovery.quality_files import attach_quality_files
from rsclass.scene.discovery.stac_items import find_stac_items, is_item_candidate
from rsclass.scene.filenames import (
    ARCHIVE,
    ARCHIVE_SUFFIXES,
    BAND_FILES,
    RASTER,
    FilenameMatch,
    FileType,
    get_directory,
    get_stem,
    is_by_product,
    sanitise_stem,
    strip_resolution_directory,
)
from rsclass.scene.products.common import find_mask_index
from rsclass.scene.products.planet import is_planet_product
from rsclass.scene.products.registry import match_product_filename

log = logging.getLogger("rsclass")

_MatchedFiles = list[tuple[InputFile, FilenameMatch]]


def group_files(store: FileSystem, files: Sequence[InputFile]) -> list[FileGroup]:
    """Return one group for each scene, ordered by the position of its first file in `files`."""
    candidates = _group_by_filename(files)
    products = [group for members in candidates if (group := _create_product_group(store, members))]
    assigned_paths = {path for group in products for path in group.paths}
    # A discovered ancillary file is not a scene, even if the rest of its product is absent.
    assigned_paths |= {
        file.path
        for members in candidates
        for file, match in members
        if match.file_type is FileType.ANCILLARY and file.is_discovered
    }

    item_files = [
        file for file in files if file.path not in assigned_paths and is_item_candidate(file.path)
    ]
    assigned_paths |= {file.path for file in item_files}
    items = find_stac_items(store, item_files, assigned_paths)
    asset_paths = {path for paths in items.values() for path in paths}
    assigned_paths |= asset_paths
    # An item replaces the group of band files that it describes.
    products = [
        group
        for group in products
        if group.family != BAND_FILES or group.paths[0] not in asset_paths
    ] + list(items)

    products_by_directory: dict[str, list[FileGroup]] = {}
    for group in products:
        products_by_directory.setdefault(group.directory, []).append(group)
    product_names = {group.name for group in products}
    single_files = [
        _create_single_file_group(file) for file in files if file.path not in assigned_paths
    ]
    # An archive with the name of a product has been extracted already.
    single_files = [
        group for group in single_files if group.family == RASTER or group.name not in product_names
    ]
    groups = [
        group
        for group in attach_quality_files(products + single_files)
        if group.family not in (RASTER, ARCHIVE)
        or not _is_part_of_product(
            store, InputFile(group.paths[0], group.is_discovered), products_by_directory
        )
    ]
    positions = {file.path: index for index, file in enumerate(files)}
    return sorted(groups, key=lambda group: positions[group.paths[0]])


def _group_by_filename(files: Sequence[InputFile]) -> list[_MatchedFiles]:
    candidates: dict[tuple[str, str, str], _MatchedFiles] = {}
    for file in files:
        if match := match_product_filename(file.path):
            candidates.setdefault(match.scene_key, []).append((file, match))
    # Band files in the directory of Sentinel-2 metadata belong to that product.
    for family, directory, product_id in list(candidates):
        if family == BAND_FILES and ("sentinel2", directory, "") in candidates:
            candidates["sentinel2", directory, ""] += candidates.pop(
                (family, directory, product_id)
            )
    # Band files that were renamed together with their MTL file remain a Landsat product.
    for key in [key for key in candidates if key[0] == BAND_FILES]:
        mtl_key = ("landsat", key[1], re.sub(r"(_S[RT])?_*$", "", key[2], count=1))
        if mtl_key in candidates:
            candidates[mtl_key] += candidates.pop(key)
    _merge_companions(candidates)
    return list(candidates.values())


def _merge_companions(candidates: dict[tuple[str, str, str], _MatchedFiles]) -> None:
    """Move the metadata and masks of a product without bands to its clipped or renamed copies."""
    keys_by_directory: dict[tuple[str, str], list[tuple[str, str, str]]] = {}
    companion_keys = []
    for key, members in candidates.items():
        if any(match.file_type is FileType.BAND for _, match in members):
            keys_by_directory.setdefault(key[:2], []).append(key)
        elif key[0] != BAND_FILES:
            companion_keys.append(key)
    for key in companion_keys:
        siblings = keys_by_directory.get(key[:2], [])
        copy_keys = [other for other in siblings if key[2].upper() in other[2].upper()]
        members = candidates.pop(key) if copy_keys else []
        for copy_key in copy_keys:
            candidates[copy_key] += members


def _create_single_file_group(file: InputFile) -> FileGroup:
    family = ARCHIVE if redact_url(file.path).lower().endswith(ARCHIVE_SUFFIXES) else RASTER
    return FileGroup(family, get_stem(file.path), (file.path,), is_discovered=file.is_discovered)


def _create_product_group(store: FileSystem, members: _MatchedFiles) -> FileGroup | None:
    """Return the group of files with one scene key, or None if they are not a product."""
    first_file, first_match = members[0]
    family, directory, product_id = first_match.scene_key
    file_types = {match.file_type for _, match in members}
    if family == BAND_FILES:
        # Tiles can be named A1, B1 and B2, so the names alone are insufficient.
        band_paths = {
            match.key: file.path
            for file, match in members
            if match.file_type is FileType.BAND and not is_derived_layer(match.key)
        }
        has_companions = any(match.file_type is FileType.QUALITY for _, match in members)
        if len(band_paths) < 2 - has_companions or _has_multiple_bands(
            store, next(iter(band_paths.values()))
        ):
            return None
    elif file_types.isdisjoint({FileType.BAND, FileType.METADATA, FileType.MANIFEST}):
        return None
    trimmed_id = re.sub(r"^[\W_]+|[\W_]+$", "", product_id)
    real_directory = directory if is_remote(directory) else store.resolve_directory(directory)
    name = sanitise_stem(trimmed_id) if trimmed_id else get_stem(real_directory)
    paths = tuple(file.path for file, _ in members)
    group = FileGroup(family, name, paths, directory, first_file.is_discovered)
    return group if family != "planet" or is_planet_product(store, group) else None


def _has_multiple_bands(store: FileSystem, path: str) -> bool:
    try:
        raster = Raster(store.get_location(path))
        return len(raster.header.bands) > 1 and not find_mask_index(raster)
    except SceneError:
        return False  # opening the scene reports the error


def _is_part_of_product(
    store: FileSystem, file: InputFile, products_by_directory: dict[str, list[FileGroup]]
) -> bool:
    """Return whether a file is a by-product, or was discovered in the directory of one product.

    Such a file is skipped. That is logged unless the file evidently came with the product.
    """
    directory = get_directory(file.path)
    if directory not in products_by_directory:
        directory = strip_resolution_directory(directory)
    if not (products := products_by_directory.get(directory)):
        return False
    is_product_directory = len(products) == 1 and products[0].is_name_of(
        store.resolve_directory(directory)
    )
    has_product_prefix = any(get_base_name(file.path).startswith(group.name) for group in products)
    if is_by_product(file.path):
        is_skipped, is_expected = True, is_product_directory or has_product_prefix
    else:
        is_skipped, is_expected = file.is_discovered and is_product_directory, False
    if is_skipped and not is_expected:
        log.info("Skipped %s, which is not a band of %s.", redact_url(file.path), products[0].name)
    return is_skipped
