"""Parse the JSON of a STAC item: its assets, their bands and their paths."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import UrlSigner, get_base_name
from rsclass.scene.contents import FileGroup
from rsclass.scene.dates import find_date
from rsclass.scene.filenames import (
    PICTURE_SUFFIXES,
    RASTER_SUFFIXES,
    STAC_ITEM,
    get_directory,
    sanitise_stem,
)
from rsclass.scene.products.common import create_metadata_error
from rsclass.scene.products.stac_hrefs import HrefResolver, is_url

ITEM_SUFFIXES = (".json", ".geojson")
_PREVIEW_ROLES = {"thumbnail", "overview", "visual"}
_BAND_LISTS = ("eo:bands", "raster:bands", "bands")
_SCALING_FIELDS = ("scale", "offset", "nodata")
_MAX_CANDIDATES = 20  # JSON files that are parsed in the search for the item of a band file

Fields = dict[str, Any]


@dataclass(frozen=True)
class StacAsset:
    key: str
    paths: tuple[str, ...] = field(repr=False)  # alternatives, best first; may be signed URLs
    bands: tuple[Fields, ...]  # the fields of all extensions, without their prefixes
    is_image: bool
    is_preview: bool
    is_data: bool

    @property
    def path(self) -> str:
        return self.paths[0]

    @property
    def is_jpeg2000(self) -> bool:
        return self.key.endswith("jp2") or get_base_name(self.path).lower().endswith(".jp2")


@dataclass(frozen=True)
class StacItem:
    label: str
    properties: Fields
    assets: tuple[StacAsset, ...]
    # Local files that have the names of remote assets, but may belong to another scene.
    namesakes: tuple[str, ...] = ()

    @classmethod
    def read(cls, store: FileSystem, path: str) -> "StacItem":
        documents = read_item_documents(store, path)
        if len(documents) > 1:
            raise SceneError(
                f"{store.get_label(path)}: it has {len(documents)} STAC items; expected 1. "
                "Download it, and pass the file to `rsclass batch`."
            )
        return cls.from_document(store, path, documents[0])

    @classmethod
    def from_document(cls, store: FileSystem, path: str, document: Fields) -> "StacItem":
        """Parse an item from `path`. If any image is local, only local assets are listed."""
        properties = {**_coerce_to(dict, document.get("properties")), "id": document.get("id")}
        item = cls(store.get_label(path), properties, ())
        resolver = HrefResolver(
            store, path, get_self_href(document), item.get_text("id"), item.date
        )
        local_assets, linked_assets = [], []
        namesakes: list[str] = []
        for key, value in _coerce_to(dict, document.get("assets")).items():
            entry = _coerce_to(dict, value)
            hrefs = _list_hrefs(entry)
            paths = [path for href in hrefs for path in resolver.resolve(href)]
            if not paths:
                continue
            # A bucket may need credentials, so it is the last resort.
            paths.sort(key=lambda path: 0 if path.startswith("http") else 1 if is_url(path) else 2)
            asset = _parse_asset(key, paths, entry, properties)
            linked_assets.append(asset)
            local_paths = [path for path in paths if not is_url(path) and store.exists(path)]
            if not local_paths and (namesake := resolver.find_namesake(hrefs[0])):
                is_download = resolver.is_download(namesake, paths[0], entry.get("file:size"))
                (local_paths if is_download else namesakes).append(namesake)
            if local_paths:
                local_assets.append(replace(asset, paths=(local_paths[0],)))
        if any(asset.is_image and not asset.is_preview for asset in local_assets):
            return replace(item, assets=tuple(local_assets))
        return replace(item, assets=tuple(linked_assets), namesakes=tuple(namesakes))

    @property
    def images(self) -> list[StacAsset]:
        """The raster assets other than previews."""
        return [asset for asset in self.assets if asset.is_image and not asset.is_preview]

    def get_band_fields(self, asset: StacAsset, band_count: int) -> tuple[Fields, ...] | None:
        """Return the fields of each band of the asset's file, or None if the counts differ.

        An asset that lists no bands inherits the list in the item's properties.
        """
        if len(asset.bands) == band_count:
            return asset.bands
        if len(asset.bands) > 1:
            return None
        defaults = {key: value for key, value in asset.bands[0].items() if key in _SCALING_FIELDS}
        item_bands = _merge_band_fields({key: self.properties.get(key) for key in _BAND_LISTS}, {})
        if len(item_bands) != band_count:
            return (defaults,) * band_count
        return tuple(defaults | fields for fields in item_bands)

    @classmethod
    def find_for_asset(cls, store: FileSystem, path: str) -> "StacItem | None":
        """Return the item in the directory of `path` that lists it as an asset."""
        candidates = [
            file for file in store.list_sibling_files(path) if file.lower().endswith(ITEM_SUFFIXES)
        ]
        for candidate in candidates[:_MAX_CANDIDATES]:
            try:
                item = cls.read(store, candidate)
            except SceneError:
                continue
            if any(asset.path == path for asset in item.assets):
                return item
        return None

    def get_text(self, *keys: str) -> str:
        """Return the values of those properties that are set, joined by spaces."""
        return " ".join(str(self.properties[key]) for key in keys if self.properties.get(key))

    @property
    def date(self) -> str | None:
        """The date of acquisition, in UTC."""
        text = self.get_text("datetime") or self.get_text("start_datetime")
        with suppress(ValueError, OverflowError):
            if (time := datetime.fromisoformat(text)).tzinfo:
                text = time.astimezone(UTC).isoformat()
        return find_date(text)

    @property
    def is_sentinel2(self) -> bool:
        platform = self.get_text("constellation", "platform").lower().replace("_", "-")
        return "sentinel-2" in platform or self.get_text("id").startswith(("S2A_", "S2B_", "S2C_"))


def read_item_documents(store: FileSystem, path: str) -> list[Fields]:
    """Return the items in the JSON of an item or an ItemCollection."""
    label = store.get_label(path)
    try:
        document = _coerce_to(dict, json.loads(store.read(path)))
    except (ValueError, RecursionError):
        raise create_metadata_error(label, "it is not JSON") from None
    features = [_coerce_to(dict, item) for item in _coerce_to(list, document.get("features"))]
    items = [
        feature
        for feature in features or [document]
        if feature.get("type") == "Feature" and _coerce_to(dict, feature.get("assets"))
    ]
    if not items:
        raise SceneError(
            f"{label}: it is not one STAC item or an ItemCollection; expected a raster, a product "
            "or an item's JSON."
        )
    return items


def create_item_group(document: Fields, path: str, sign_href: UrlSigner | None = None) -> FileGroup:
    """Return the scene of an item in memory, which came from the file or URL `path`.

    `sign_href` is applied to an asset's URL whenever it is opened.
    """
    name = sanitise_stem(str(document.get("id") or ""))
    return FileGroup(
        STAC_ITEM,
        name,
        (path,),
        get_directory(path),
        item_json=json.dumps(document),
        sign_href=sign_href,
    )


def _coerce_to(expected_type: type, value: object) -> Any:
    """Return `value` if it has `expected_type`, and otherwise an empty value of that type."""
    return value if isinstance(value, expected_type) else expected_type()


def get_self_href(document: Fields) -> str:
    links = (_coerce_to(dict, link) for link in _coerce_to(list, document.get("links")))
    href = next((link.get("href") for link in links if link.get("rel") == "self"), "")
    return href if isinstance(href, str) and href.isprintable() else ""


def _list_hrefs(entry: Fields) -> list[str]:
    """Return the asset's href, followed by those of the alternate-assets extension."""
    entries = (entry, *_coerce_to(dict, entry.get("alternate")).values())
    hrefs = (_coerce_to(str, _coerce_to(dict, entry).get("href")).strip() for entry in entries)
    return [href for href in hrefs if href and href.isprintable()]


def _parse_asset(key: str, paths: list[str], entry: Fields, properties: Fields) -> StacAsset:
    media_type, name = _coerce_to(str, entry.get("type")), get_base_name(paths[0]).lower()
    is_image = media_type.startswith(("image/", "application/x-netcdf")) or name.endswith(
        RASTER_SUFFIXES
    )
    roles = set(map(str, _coerce_to(list, entry.get("roles"))))
    has_preview_role = bool(roles & _PREVIEW_ROLES) and "data" not in roles
    is_preview = has_preview_role or name.endswith(PICTURE_SUFFIXES) or key in _PREVIEW_ROLES
    bands = _merge_band_fields(entry, properties)
    return StacAsset(key, tuple(paths), bands, is_image, is_preview, "data" in roles)


def _merge_band_fields(entry: Fields, properties: Fields) -> tuple[Fields, ...]:
    """Return the fields of each band of an asset.

    STAC 1.0 has one list of bands for each extension. In 1.1, the fields of the item and of the
    asset are defaults for each band. Before 1.0, a band could be an index into the item's list.
    """
    band_lists = [_coerce_to(list, entry.get(key)) for key in _BAND_LISTS]
    item_bands = _coerce_to(list, properties.get("bands") or properties.get("eo:bands"))
    item_bands_by_name = {
        str(band["name"]): band for band in item_bands if "name" in _coerce_to(dict, band)
    }
    bands = []
    for index in range(max(1, *map(len, band_lists))):
        fields: Fields = {}
        for band in (band_list[index] for band_list in band_lists if index < len(band_list)):
            is_index = isinstance(band, int) and 0 <= band < len(item_bands)
            fields |= _coerce_to(dict, item_bands[band] if is_index else band)
        item_band = item_bands_by_name.get(str(fields.get("name")), {})
        sources = (_select_defaults(properties), item_band, _select_defaults(entry), fields)
        bands.append(
            {
                key.rpartition(":")[2]: value
                for source in sources
                for key, value in source.items()
                if value is not None
            }
        )
    return tuple(bands)


def _select_defaults(fields: Fields) -> Fields:
    return {
        key: value
        for key, value in fields.items()
        if key.startswith(("raster:", "eo:")) or key == "nodata"
    }
