"""Select the location from which each asset of a STAC item is read."""

from collections.abc import Sequence
from dataclasses import replace

from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.raster import Raster
from rsclass.scene.products.stac_item import StacItem


def select_asset_locations(store: FileSystem, item: StacItem) -> StacItem:
    """Return the item with one path for each asset: its first alternative that opens."""
    assets = []
    image_keys = [asset.key for asset in item.images]
    working_index = 0
    # The images come first, so that the other assets use the alternative that works for them.
    for asset in sorted(item.assets, key=lambda asset: asset.key not in image_keys):
        paths = asset.paths
        if asset.key in image_keys and len(paths) > 1:
            working_index = _find_working_index(store, paths, working_index)
        assets.append(replace(asset, paths=(paths[min(working_index, len(paths) - 1)],)))
    item = replace(item, assets=tuple(assets))
    if item.namesakes and item.images and (error := _find_open_error(store, item.images[0].path)):
        raise SceneError(
            f"{error} {store.get_label(item.namesakes[0])} was not read instead, because it may "
            f"belong to another scene. If it is this item's, name its directory "
            f"{item.get_text('id')}."
        )
    return item


def _find_working_index(store: FileSystem, paths: Sequence[str], first_index: int) -> int:
    """Return the index of a path that opens, trying `first_index` first, or else `first_index`."""
    indices = sorted(range(len(paths)), key=lambda index: index != first_index)
    return next(
        (index for index in indices if not _find_open_error(store, paths[index])), first_index
    )


def _find_open_error(store: FileSystem, path: str) -> SceneError | None:
    try:
        _ = Raster(store.get_location(path)).header
    except SceneError as error:
        return error
    return None
