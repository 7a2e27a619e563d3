"""Identify the input of a scene across runs: whether it has changed, and where it has moved."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import takewhile

from rsclass.io.http import download_url, is_http_url
from rsclass.io.manifest import BatchManifest, NameReservation, compute_digest, encode_journal_entry
from rsclass.io.paths import get_file_signature, is_remote
from rsclass.io.urls import get_resource_identity
from rsclass.options import ReadOptions
from rsclass.scene import Scene, SceneSource
from rsclass.scene.filenames import STAC_ITEM


def compute_input_signature(source: SceneSource, scene: Scene, read: ReadOptions) -> str:
    """Return a digest that changes when an input is modified, but not when it is moved.

    If servers report revisions of the inputs, a hyphen and the digest of those follow.
    """
    option_paths = [os.fspath(path) for path in (*read.masks, read.aoi) if path]
    signatures = sorted(set(filter(None, map(get_file_signature, {*scene.files, *option_paths}))))
    # This repr is a released format (`stamp` in the journal): only built-in tuples, lists and ints.
    content = repr((signatures, scene.grid.shape, len(scene.available_bands)))
    content += "".join(sorted(map(get_resource_identity, filter(is_remote, option_paths))))
    signature = compute_digest(content.encode())
    # A STAC API may generate an item, with newly signed assets, for each request.
    paths = [path for group in source.groups if group.family != STAC_ITEM for path in group.paths]
    revisions = "".join(map(_fetch_revision, filter(is_http_url, [*paths, *option_paths])))
    return f"{signature}-{compute_digest(revisions.encode())}" if revisions else signature


def _fetch_revision(url: str) -> str:
    with suppress(OSError):  # reading the pixels reports the error
        return download_url(url, 1, "0-0").revision  # a presigned URL does not permit HEAD
    return ""


def is_same_input(recorded_signature: str, signature: str) -> bool:
    """Compare two signatures, of which the recorded one may have no revision digest."""
    return recorded_signature in (signature, signature.partition("-")[0])


def relocate_scenes(
    manifest: BatchManifest,
    reservations: Mapping[str, NameReservation],
    keys: Iterable[str],
    compute_signatures: Callable[[list[str]], Iterable[str | None]],
) -> bool:
    """Record the new keys of scenes whose relative path has changed. Return whether any has.

    A scene has moved if its recorded path no longer exists, and a new key has the same file name
    and signature. Among several such keys, the one with the longest common path suffix is chosen.
    """
    current_keys = set(keys)
    missing_by_name, base_directory = defaultdict(list), os.path.realpath(manifest.output_directory)
    for key in reservations.keys() - current_keys:
        if not is_remote(key) and not os.path.exists(os.path.join(base_directory, key)):
            missing_by_name[os.path.basename(key)].append(key)
    new_keys = sorted(
        key
        for key in current_keys - reservations.keys()
        if os.path.basename(key) in missing_by_name
    )
    pairs = []
    for key, signature in zip(new_keys, compute_signatures(new_keys), strict=True):
        for old_key in missing_by_name[os.path.basename(key)]:
            entry = manifest.read_entry(reservations[old_key].offset)
            if entry.get("stamp", signature) == signature:  # an unfinished scene has no stamp
                parts = zip(reversed(key.split("/")), reversed(old_key.split("/")))
                suffix_length = len(list(takewhile(lambda pair: pair[0] == pair[1], parts)))
                pairs.append(("stamp" in entry, suffix_length, key, old_key))
    matched_keys: set[str] = set()
    for *_, key, old_key in sorted(pairs, reverse=True):
        if matched_keys.isdisjoint((key, old_key)):
            matched_keys.update((key, old_key))
            entry = manifest.read_entry(reservations[old_key].offset)
            manifest.append_entries([encode_journal_entry(entry | {"scene": key})])
    return bool(matched_keys)
