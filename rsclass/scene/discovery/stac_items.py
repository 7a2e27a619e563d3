"""Find the scenes that STAC items and ItemCollections describe."""

import logging
import os
import re
from collections.abc import Iterator, Sequence

from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name, is_remote, redact_url
from rsclass.scene.contents import FileGroup
from rsclass.scene.discovery.input_files import InputFile
from rsclass.scene.filenames import BAND_FILES, RASTER_SUFFIXES, STAC_ITEM, get_stem
from rsclass.scene.products.registry import match_product_filename
from rsclass.scene.products.stac_item import (
    ITEM_SUFFIXES,
    StacItem,
    create_item_group,
    read_item_documents,
)

log = logging.getLogger("rsclass")

# STAC APIs serve an item at .../items/<id>, and an ItemCollection at .../items and .../search.
_API_ENDPOINT = re.compile(r"/(items(/[^/]+)?|search)/?$")


def is_item_candidate(path: str) -> bool:
    is_api_url = is_remote(path) and _API_ENDPOINT.search(redact_url(path))
    name = get_base_name(path).lower()
    return name.endswith(ITEM_SUFFIXES) or bool(is_api_url and not name.endswith(RASTER_SUFFIXES))


def find_stac_items(
    store: FileSystem, files: Sequence[InputFile], assigned_paths: set[str]
) -> dict[FileGroup, set[str]]:
    """Return the asset paths of each STAC item that does not describe a recognised product."""
    items = {}
    for file in files:
        # The workers of a batch download a list of URLs in parallel.
        is_deferred = is_remote(file.path) and len(files) > 1
        for group, item in _iterate_items(store, file, is_deferred):
            if item and file.is_discovered and assigned_paths.intersection(item.namesakes):
                log.warning(
                    "Skipped %s: the band files next to it may belong to another scene. If they "
                    "are this item's, name their directory %s.",
                    group.label,
                    item.get_text("id"),
                )
                continue
            asset_paths = {asset.path for asset in item.assets} if item else set()
            matches = map(match_product_filename, asset_paths & assigned_paths)
            if not any(match and match.family != BAND_FILES for match in matches):
                items[group] = asset_paths
    return items


def _iterate_items(
    store: FileSystem, file: InputFile, is_deferred: bool
) -> Iterator[tuple[FileGroup, StacItem | None]]:
    """Yield each scene in a file, with None for an item that is not read until it is opened."""
    path = file.path
    file_group = FileGroup(STAC_ITEM, get_stem(path), (path,), os.path.dirname(path))
    try:
        documents = [] if is_deferred else read_item_documents(store, path)
    except SceneError:
        if file.is_discovered:  # an unrelated JSON file
            return
        documents = []
    if not documents:
        yield file_group, None
    for document in documents:
        group = create_item_group(document, path) if len(documents) > 1 else file_group
        yield group, StacItem.from_document(store, path, document)
