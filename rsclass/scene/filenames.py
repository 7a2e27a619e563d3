"""Parse file names. No file is opened here, and each product's patterns are in its reader."""

import os
import re
from enum import Enum, auto
from typing import NamedTuple

from rsclass.bands.names import is_derived_layer, iter_layer_spans, parse_role
from rsclass.bands.quality import find_quality_encoding
from rsclass.io.paths import get_base_name, redact_url

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
RASTER_SUFFIXES = (
    *(".tif", ".tiff", ".gtiff", ".jp2", ".img", ".vrt", ".nc", ".nc4", ".hdf", ".h5"),
    *(".bil", ".bip", ".bsq", ".ntf", ".pix", ".kea", ".ers", *PICTURE_SUFFIXES),
)
ARCHIVE_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".zip")

# The families of inputs that are not the product of one agency or vendor.
RASTER, ARCHIVE, STAC_ITEM, BAND_FILES = "raster", "archive", "stac", "bands"

_STEM_WITH_KEY = re.compile(
    r"(?P<prefix>(?:.*[^a-z0-9])?)"
    r"(?P<key>(?:B(?:and[ _]?)?|XS)(?:0?8A|0?3N|\d{1,2}|0\d\d)|(?<=reflect_)[MI]\d\d?)"
    r"(?P<suffix>(?:[^a-z0-9].*)?)",
    re.IGNORECASE,
)
_LEVEL_2_PREFIX = re.compile(r"(?<![a-z0-9])S[RT]_$", re.IGNORECASE)  # SR_B4 and ST_B10
_RESOLUTION = re.compile(r"[_.-]?([126]0)m\b", re.IGNORECASE)
_RESOLUTION_DIRECTORY = re.compile(r"(^|[/\\])R[126]0m$")
_SUFFIX = re.compile(r"(\.SAFE)?(\.tar\.gz|\.[a-z][a-z0-9]{1,5})?$", re.IGNORECASE)
_BY_PRODUCT = re.compile(
    r"(.*[^a-z])?(TCI|AOT|WVP|PVI|CLD|SNW|MSK|QA|QA_PIXEL|BQA|visual|preview|rendered_preview|"
    r"thumb|thumbnail|quicklook|ql|browse|cloud_?mask|true.?colou?r)([^a-z].*)?",
    re.IGNORECASE,
)


class FileType(Enum):
    """The function of a file in its product."""

    BAND = auto()
    QUALITY = auto()
    METADATA = auto()
    MANIFEST = auto()  # identifies the product, but is not read
    ANCILLARY = auto()  # belongs to the product, but neither identifies it nor is read


class FilenameMatch(NamedTuple):
    """The product that a file belongs to, according to its path."""

    family: str  # a key of `products.registry.PRODUCT_READERS`
    directory: str
    product_id: str
    file_type: FileType
    key: str = ""  # distinguishes the file from the product's other files

    @property
    def scene_key(self) -> tuple[str, str, str]:
        """A value that is equal for all the files of one scene."""
        return self.family, self.directory, self.product_id


def match_band_filename(path: str, allow_roles: bool = True) -> FilenameMatch | None:
    """Match names such as B04.jp2, field_b4_clip.tif or, if `allow_roles`, field_nir.tif."""
    stem, suffix = os.path.splitext(get_base_name(path))
    if suffix.lower() not in RASTER_SUFFIXES:
        return None
    stem = _RESOLUTION.sub("", stem)
    directory = strip_resolution_directory(get_directory(path))
    spans = list(iter_layer_spans(stem))
    if match := _STEM_WITH_KEY.fullmatch(stem):
        level_prefix = _LEVEL_2_PREFIX.search(match["prefix"])
        start, end = level_prefix.start() if level_prefix else match.start("key"), match.end("key")
        key = stem[start:end]
        # The role in a name such as B4_red.tif differs between the files of one scene.
        for role_start, role_end in spans:
            is_adjacent = end + 1 == role_start or role_end + 1 == start
            if is_adjacent and parse_role(stem[role_start:role_end]) not in (None, "quality"):
                start, end = min(start, role_start), max(end, role_end)
                break
        return FilenameMatch(BAND_FILES, directory, stem[:start] + stem[end:], FileType.BAND, key)
    # A role outranks a word such as "slope", which may be a part of the scene's name.
    for start, end in sorted(spans, key=lambda span: is_derived_layer(stem[slice(*span)])):
        key, product_id = stem[start:end], stem[:start] + stem[end:]
        if parse_role(key) != "quality":
            role_match = FilenameMatch(BAND_FILES, directory, product_id, FileType.BAND, key)
            return role_match if allow_roles else None
        if find_quality_encoding(key, stem):
            return FilenameMatch(BAND_FILES, directory, product_id, FileType.QUALITY, key)
    return None


def is_by_product(path: str) -> bool:
    """Return whether a raster is named like a product's preview, mask or other by-product."""
    return bool(_BY_PRODUCT.fullmatch(os.path.splitext(get_base_name(path))[0]))


def parse_resolution(path: str) -> int:
    """Return the 10, 20 or 60 metres in a Sentinel-2 file name or directory name, or else 0."""
    directory_name = os.path.basename(get_directory(path))
    match = _RESOLUTION.search(get_base_name(path)) or _RESOLUTION.search(directory_name)
    return int(match[1]) if match else 0


def strip_resolution_directory(directory: str) -> str:
    """Remove a final R10m, R20m or R60m component."""
    return _RESOLUTION_DIRECTORY.sub("", directory)


def get_natural_sort_key(text: str) -> list[str]:
    """Return a key that sorts tile2 before tile10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def get_common_prefix(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 - compares characters, not path components


def get_directory(path: str) -> str:
    """Return the parent directory, without the credentials of a URL."""
    return os.path.dirname(redact_url(path))


def get_stem(path: str) -> str:
    """Return the sanitised file name without its suffix."""
    return sanitise_stem(_SUFFIX.sub("", get_base_name(path)))


def sanitise_stem(name: str) -> str:
    """Return a version of `name` that is a valid file stem on every platform."""
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).strip(". ")[:150] or "scene"
