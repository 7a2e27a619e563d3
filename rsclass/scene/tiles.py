"""Tile sizes for a pass over a scene, and the number of tiles in a thread's task."""

ALIGN = 16  # each tile starts at a multiple of this

DEFAULT_TILE_BYTES = 700_000  # for smaller tiles, the Python overhead dominates
LARGE_TILE_BYTES = 4 * DEFAULT_TILE_BYTES  # faster for a full pass, but not what sampling caches
_FIXED_TILE_ROWS, _FIXED_TILE_VALUES = 512, 1 << 23
_MIN_GROUPS_PER_THREAD = 16
_MAX_CONCURRENT_TILE_BYTES = 512 << 20  # decoding takes as much again
_MAX_FIXED_TILE_BANDS = 128


def get_fixed_tile_shape(band_count: int) -> tuple[int, int]:
    """Return a tile shape that depends on neither the storage layout nor --tile-size.

    Floating-point sums depend on how their terms are grouped, so only this shape reproduces them.
    """
    if band_count > _MAX_FIXED_TILE_BANDS:
        return _FIXED_TILE_ROWS // 2, _FIXED_TILE_ROWS // 2
    square_count = max(1, _FIXED_TILE_VALUES // band_count // _FIXED_TILE_ROWS**2)
    return _FIXED_TILE_ROWS, square_count * _FIXED_TILE_ROWS


def limit_thread_count(thread_count: int, tile_bytes: int) -> int:
    """Return how many threads may each read a tile of `tile_bytes` within the memory budget."""
    return max(1, min(thread_count, _MAX_CONCURRENT_TILE_BYTES // tile_bytes))


def get_group_size(tile_count: int, thread_count: int, max_size: int = 8) -> int:
    """Return the number of tiles in one task: enough to amortise a thread switch, but balanced."""
    return max(1, min(max_size, tile_count // (_MIN_GROUPS_PER_THREAD * thread_count)))
