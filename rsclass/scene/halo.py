"""Read a scene tile by tile with a halo, decoding each tile once."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future

import numpy as np
from rasterio.windows import Window

from rsclass.scene.base import Block, Scene, Status

Patch = tuple[int, int, Block]  # the first row and column in the scene, and the pixels

_DIRECTIONS = (1, 0), (0, 1), (1, 1)  # (down, across) to the tiles that need a tile's edges
_MIN_TILE_SIDE_IN_HALOS = 16  # the halo of a smaller tile is a large fraction of the work


class HaloReader:
    """Shifts each tile up and left by `halo`, so that its halo lies in tiles that precede it.

    Only the bottom and right edges of those tiles are retained. Threads should start to read the
    tiles in row-major order: otherwise an edge is decoded separately. `surroundings` are the
    pixels beyond the grid, if any are known. Each of `tiles` joins at least `tiles_across` adjacent
    tiles of `tile_shape`, which reduces the overhead of calls and halos.
    """

    def __init__(
        self,
        scene: Scene,
        tile_shape: tuple[int, int],
        halo: int,
        surroundings: Sequence[Patch] = (),
        tiles_across: int = 1,
    ) -> None:
        self._scene, self._halo, self._surroundings = scene, halo, surroundings
        min_side = _MIN_TILE_SIDE_IN_HALOS * halo
        rows, cols = (side * -(-min_side // side) for side in tile_shape)
        self.tiles = list(scene.grid.iter_windows(rows, max(cols, tiles_across * tile_shape[1])))
        self._tile_shape = tile_shape
        # By the origin of the tile that needs the edge, and the direction that it comes from.
        self._edges: dict[tuple[int, int, int, int], Future[Patch]] = {}

    def read(self, tile: Window) -> tuple[Window, Block]:
        """Return the shifted window of one of `tiles`, and its pixels including the halo."""
        halo, (height, width) = self._halo, self._scene.grid.shape
        left, top = tile.col_off, tile.row_off
        bottom, right = top + tile.height, left + tile.width
        outgoing: dict[tuple[int, int], Future[Patch]] = {}
        for down, across in _DIRECTIONS:
            row, col = bottom if down else top, right if across else left
            if row < height and col < width:
                outgoing[down, across] = self._edges[row, col, down, across] = Future()
        try:
            block = self._read_joined_tiles(tile)
            for (down, across), future in outgoing.items():
                row, col = down * (tile.height - 2 * halo), across * (tile.width - 2 * halo)
                edge = Block(*(array[..., row:, col:].copy() for array in block))
                future.set_result((top + row, left + col, edge))
        except BaseException as error:
            for future in outgoing.values():
                if not future.done():
                    future.set_exception(error)
            raise
        patches = [*self._surroundings, (top, left, block)]
        for down, across in _DIRECTIONS:
            if (top or not down) and (left or not across):
                patches.append(self._take_edge(tile, down, across))
        window = Window.from_slices(
            (max(top - halo, 0), bottom if bottom == height else bottom - halo),
            (max(left - halo, 0), right if right == width else right - halo),
        )
        return window, self._assemble(window, patches)

    def _read_joined_tiles(self, window: Window) -> Block:
        """Read the scene's tiles separately if it is compressed, since a cache is keyed by them."""
        rows, cols = self._tile_shape
        if not self._scene.is_compressed or (window.height <= rows and window.width <= cols):
            return self._scene.read(window)
        return read_windows(self._scene, [window], self._tile_shape)[0]

    def _take_edge(self, tile: Window, down: int, across: int) -> Patch:
        """Return the edge of the tile `down` tiles above `tile` and `across` to its left."""
        left, top, width, height = tile.flatten()
        if future := self._edges.pop((top, left, down, across), None):
            return future.result()
        size = 2 * self._halo
        row, col = top - down * size, left - across * size
        window = Window(col, row, size if across else width, size if down else height)
        return row, col, self._scene.read(window)

    def _assemble(self, window: Window, patches: Iterable[Patch]) -> Block:
        """Copy `patches` into a block of `window` and its halo. Other pixels are nodata."""
        top, left = window.row_off - self._halo, window.col_off - self._halo
        height, width = window.height + 2 * self._halo, window.width + 2 * self._halo
        block = Block(
            np.empty((len(self._scene.bands), height, width), self._scene.dtype),
            np.full((height, width), Status.NODATA, np.uint8),
        )
        for patch in patches:
            _copy_overlap(patch, (top, left, block))
        return block


def read_windows(
    scene: Scene, windows: Sequence[Window], tile_shape: tuple[int, int]
) -> list[Block]:
    """Read several windows, decoding each tile of `tile_shape` that they intersect once."""
    targets = [(w.row_off, w.col_off, scene.create_empty_block(w)) for w in windows]
    rows, cols = tile_shape
    origins = {
        (row, col)
        for left, top, width, height in map(Window.flatten, windows)
        for row in range(top - top % rows, top + height, rows)
        for col in range(left - left % cols, left + width, cols)
    }
    for row, col in sorted(origins):
        tile = scene.read(scene.grid.get_window(row, col, rows, cols))
        for target in targets:
            _copy_overlap((row, col, tile), target)
    return [block for _, _, block in targets]


def _copy_overlap(source: Patch, target: Patch) -> None:
    (source_top, source_left, source_block), (top, left, block) = source, target
    row, col = source_top - top, source_left - left
    (source_height, source_width), (height, width) = source_block.status.shape, block.status.shape
    y0, y1 = max(row, 0), min(row + source_height, height)
    x0, x1 = max(col, 0), min(col + source_width, width)
    if y0 < y1 and x0 < x1:
        for output, array in zip(block, source_block):
            output[..., y0:y1, x0:x1] = array[..., y0 - row : y1 - row, x0 - col : x1 - col]
