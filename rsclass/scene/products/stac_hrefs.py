"""Resolve the hrefs of a STAC item's assets to URLs and local files."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urljoin

from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name, is_remote, redact_url

_URL_SCHEMES = ("http://", "https://", "s3://", "gs://", "az://")
_DATE = re.compile(r"(?:19|20)\d\d(?:\d{3}|-\d\d-\d\d)")
_MGRS_TILE = re.compile(r"(?<!\d)\d\d[C-X][A-Z]{2}(?![A-Z])")
_MIN_DIRECTORY_NAME_LENGTH = 5  # shorter names, such as "0" and "R10m", occur in every scene


def is_url(href: str) -> bool:
    return href.lower().startswith(_URL_SCHEMES)


@dataclass(frozen=True)
class HrefResolver:
    """Resolves the hrefs of the item that was read from `item_path`."""

    store: FileSystem
    item_path: str = field(repr=False)
    self_href: str = field(repr=False)
    item_id: str
    date: str | None

    def resolve(self, href: str) -> list[str]:
        """Return the locations of `href`, best first. A remote item cannot name a local file."""
        if is_url(href):
            return [href]
        base_urls = [url for url in (self.self_href, self.item_path) if is_url(url)]
        if base_urls and (is_remote(self.item_path) or not os.path.isabs(href)):
            urls = (_join_url(base_url, href) for base_url in base_urls)
            return list(dict.fromkeys(filter(is_url, urls)))
        if is_remote(self.item_path) or is_remote(href.removeprefix("file://")):
            return []
        paths = self._list_local_paths(href, self.item_path)
        # The self link of a catalogue that was copied or moved is out of date.
        if self.self_href and not is_remote(self.self_href.removeprefix("file://")):
            paths += self._list_local_paths(href, self.self_href.removeprefix("file://"))
        return [next(filter(self.store.exists, paths), paths[0])]

    def find_namesake(self, href: str) -> str | None:
        """Return the file next to a local item that may be a download of `href`."""
        if is_remote(self.item_path):
            return None
        paths = self._list_local_paths(
            get_base_name(href) if is_url(href) else href, self.item_path
        )
        return next(filter(self.store.exists, paths), None)

    def is_download(self, path: str, url: str, size: object) -> bool:
        """Return whether a name or `size` identifies `path` as this scene's copy of `url`.

        The base name alone is insufficient, because every Sentinel-2 scene has a B04.tif.
        """
        if _DATE.search(get_base_name(url)):
            return True
        if isinstance(size, int) and os.path.isfile(path) and os.path.getsize(path) == size:
            return True
        directory = os.path.abspath(os.path.dirname(self.store.get_label(path)))
        name = os.path.basename(directory)
        url_directory = get_base_name(posixpath.dirname(redact_url(url)))
        if name == url_directory and len(name) >= _MIN_DIRECTORY_NAME_LENGTH:
            return True
        if self.item_id in (name, os.path.basename(os.path.dirname(directory))):
            return True
        if _DATE.search(self.item_id) and self.item_id in name:
            return True
        tile = _MGRS_TILE.search(self.item_id)
        return bool(
            tile
            and tile[0] in name
            and self.date
            and self.date.replace("-", "") in name.replace("-", "")
        )

    def _list_local_paths(self, href: str, base_path: str) -> list[str]:
        path = href.removeprefix("file://").replace("\\", "/")
        return [
            self.store.join_path(os.path.dirname(base_path), posixpath.normpath(spelling))
            for spelling in (path, unquote(path))
        ]


def _join_url(base_url: str, href: str) -> str:
    """Resolve `href` as `urljoin` does, but for bucket URLs too. Return "" if it is malformed."""
    scheme, _, host_and_path = base_url.partition("://")
    try:
        url = urljoin(f"https://{host_and_path}", href)
    except ValueError:
        return ""
    return scheme + url.removeprefix("https") if url.startswith("https://") else ""
