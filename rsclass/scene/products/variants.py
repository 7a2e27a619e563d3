"""Recognise a product's files after users or subsetters have renamed or converted them."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rsclass.bands.band import SURFACE_REFLECTANCE, TOA_REFLECTANCE
from rsclass.bands.names import parse_role
from rsclass.io.filesystem import FileSystem
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.contents import FileGroup
from rsclass.scene.dates import find_date, parse_ordinal_date
from rsclass.scene.filenames import (
    PICTURE_SUFFIXES,
    RASTER_SUFFIXES,
    FilenameMatch,
    FileType,
    sanitise_stem,
)
from rsclass.scene.products.common import Scaling

log = logging.getLogger("rsclass")

_MAX_REFLECTANCE = 10


class VariantName(NamedTuple):
    """A file name, split around the product ID and the layer name."""

    product_id: str
    layer: str  # upper case
    variant_id: str  # the product ID with the prefix and suffix that distinguish this copy


def parse_variant_name(name: str, id_pattern: str, layer_pattern: str) -> VariantName | None:
    """Parse a raster's name of the form <prefix><product ID><infix><layer><suffix>.<extension>."""
    stem, extension = os.path.splitext(name)
    if extension.lower() not in (*RASTER_SUFFIXES, ".dat") or extension.lower() in PICTURE_SUFFIXES:
        return None
    match = re.fullmatch(
        rf"(?P<prefix>.*?)(?P<id>{id_pattern})(?P<infix>[\W_].*?)??"
        rf"[\W_](?P<layer>{layer_pattern})(?P<suffix>(?-i:[\W_a-z]).*)?",
        stem,
        re.IGNORECASE,
    )
    if not match:
        return None
    prefix, infix, suffix = (match[part] or "" for part in ("prefix", "infix", "suffix"))
    if re.search(r"(?<![a-z0-9])B\d\d?(?![a-z0-9])", suffix, re.IGNORECASE):
        return None  # a stack of several bands, such as B2_B3_B4
    product_id = match["id"].upper()
    variant_id = _remove_roles(prefix) + match["id"] + infix + _remove_roles(suffix)
    return VariantName(product_id, match["layer"].upper(), variant_id)


def _remove_roles(affix: str) -> str:
    """Remove words such as "red" in B4_red.tif, which differ between the files of one scene."""
    words = re.findall(r"[\W_]*[^\W_]+(?:[\W_]+$)?|[\W_]+", affix)
    return "".join(word for word in words if len(word) < 3 or parse_role(word) in (None, "quality"))


def find_variant_files(
    store: FileSystem,
    group: FileGroup,
    match_filename: Callable[[str], FilenameMatch | None],
    file_type: FileType,
    subdirectory: str = "",
) -> dict[str, str]:
    """Return {path: key} for the group's files of one type, or else its siblings, or else
    the files in `subdirectory`.

    A copy without quality or metadata files uses those of the product that it was derived from.
    """

    def list_candidate_paths() -> Iterator[Sequence[str]]:
        yield group.paths
        yield store.list_sibling_files(group.paths[0])
        if subdirectory:
            yield store.list_directory(store.join_path(group.directory, subdirectory))[0]

    for paths in list_candidate_paths():
        matches = {
            path: match
            for path in paths
            if (match := match_filename(path)) and match.file_type is file_type
        }
        names = {path: get_scene_name(match).upper() for path, match in matches.items()}
        candidates = [
            name
            for name in names.values()
            if name == group.name.upper()
            or (file_type is not FileType.BAND and name in group.name.upper())
        ]
        if candidates:
            nearest = max(candidates, key=len)
            return {path: matches[path].key for path, name in names.items() if name == nearest}
    return {}


def get_scene_name(match: FilenameMatch) -> str:
    """Return the name of the FileGroup that the matched file belongs to."""
    return sanitise_stem(re.sub(r"^[\W_]+|[\W_]+$", "", match.product_id))


def find_subset_date(name: str) -> str | None:
    """Return the date in an AppEEARS file name: doy2020189, or 20200707T000000."""
    match = re.search(r"doy(\d{7})", name, re.IGNORECASE)
    return parse_ordinal_date(match[1]) if match else find_date(name)


def warn_missing_quality(group: FileGroup, options: ReadOptions) -> None:
    if not options.keep_clouds:
        log.warning("%s has no quality band, so its cloud is not masked.", group.name)


def adapt_scaling(scaling: Scaling, raster: Raster, index: int = 1) -> Scaling:
    """Return `scaling`, or the identity if a subsetter or the user has applied it already."""
    if scaling.units in (SURFACE_REFLECTANCE, TOA_REFLECTANCE) and is_scaled_already(raster, index):
        return Scaling(1, 0, scaling.units, "the pixels, which are already reflectance")
    return scaling


def is_scaled_already(raster: Raster, index: int = 1) -> bool:
    """Return whether a band that is distributed as integers has been converted to reflectance."""
    if raster.header.dtypes[index - 1].kind != "f":
        return False
    values = raster.sample_patches(index)
    is_valid = np.isfinite(values) & (values != raster.header.nodata[index - 1]) & (values > 0)
    return bool(is_valid.any() and np.median(values[is_valid]) < _MAX_REFLECTANCE)
