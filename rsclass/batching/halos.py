"""Give each scene of a batch the pixels of adjacent scenes, so that their maps have no seam."""

import pickle
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from rsclass.batching.adjacency import Adjacency, HaloPart
from rsclass.batching.spool import PickledScene, Spool
from rsclass.errors import RsclassError, is_out_of_memory
from rsclass.model import Model
from rsclass.model.matching import match_model
from rsclass.sampling.draw import Mapper
from rsclass.scene import Scene
from rsclass.scene.base import get_tile_shape
from rsclass.scene.cache import TileCacheDirectory
from rsclass.scene.halo import Patch, read_windows


class HaloStore:
    """The pickled patches around each scene, in a temporary file."""

    def __init__(self) -> None:
        self._patches: Spool[bytes] = Spool()
        self._indices: defaultdict[int, list[int]] = defaultdict(list)

    def fill(
        self,
        scenes: Sequence[PickledScene],
        adjacency: Adjacency,
        targets: Collection[int],
        model: Model,
        tile_cache: TileCacheDirectory | None,
        mapper: Mapper,
    ) -> None:
        """Read the halos of the scenes with the indices `targets`. Each scene is read once."""
        if not (model.projection and targets):
            return
        context = model.projection.context

        def iter_tasks() -> Iterator[tuple[PickledScene, list[HaloPart]]]:
            for index, parts in adjacency.iter_halo_parts(context.compute_halo):
                if parts := [part for part in parts if part.target in targets]:
                    yield scenes[index], parts

        for results in mapper(partial(_read_parts, model, tile_cache), iter_tasks()):
            for target, patch in results:
                self._indices[target].append(len(self._patches))
                self._patches.append(patch)

    def pop_patches(self, scene_index: int) -> list[bytes]:
        return [self._patches[index] for index in self._indices.pop(scene_index, ())]

    def close(self) -> None:
        self._patches.close()


def load_patches(pickled_patches: Iterable[bytes], scene: Scene) -> list[Patch]:
    """Unpickle the patches whose stored values have the same meaning as those of `scene`."""
    expected = _describe_storage(scene)
    loaded = map(pickle.loads, pickled_patches)
    return [patch for storage, patch in loaded if storage == expected]


def _describe_storage(scene: Scene) -> tuple[Any, ...]:
    return scene.dtype.str, *((band.scale, band.offset) for band in scene.bands)


def _read_parts(
    model: Model, tile_cache: TileCacheDirectory | None, task: tuple[PickledScene, list[HaloPart]]
) -> list[tuple[int, bytes]]:
    """Return the target and the pickled patch of each part."""
    pickled, parts = task
    try:
        scene = match_model(pickle.loads(pickled.data), model)
        storage, tile_shape = _describe_storage(scene), get_tile_shape(scene)
        if tile_cache:  # labelling then need not decode these tiles again
            scene = tile_cache.wrap_scene(scene, pickled.name, storing=True)
            tile_shape = get_tile_shape(scene, tile_cache.tile_size)
        blocks = read_windows(scene, [part.window for part in parts], tile_shape)
    except RsclassError as error:
        if is_out_of_memory(error):
            raise
        return []  # labelling gets the same error, and reports it
    return [
        (part.target, pickle.dumps((storage, (part.row, part.col, block))))
        for part, block in zip(parts, blocks)
    ]
