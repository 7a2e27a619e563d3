import numpy as np
import pytest
from rasterio.windows import Window

from rsclass.io import tile_cache
from rsclass.io.raster import Raster
from rsclass.scene import Status
from rsclass.scene.cache import TileCacheDirectory, cache_tiles
from tests.products import open_test_scene
from tests.rasters import make_noise, write_raster

TILE_SIZE, TILE_COUNT = 64, 12
PIXELS = make_noise(2, 150, 200)
PIXELS[:, :64, :70] = 0  # one tile of nodata, and part of another
STATUS = np.where(PIXELS[0] == 0, Status.NODATA, Status.VALID)


@pytest.fixture
def scene(tmp_path):
    profile = {"tiled": True, "blockxsize": 64, "blockysize": 64, "compress": "deflate"}
    return open_test_scene(write_raster(tmp_path / "scene.tif", PIXELS, nodata=0, **profile))


@pytest.fixture
def decoded_windows(scene, monkeypatch):
    """The windows that any raster decodes once `scene` is open."""
    windows, original_read = [], Raster.read

    def record_read(raster, indexes, window, out):
        windows.append(window)
        original_read(raster, indexes, window, out)

    monkeypatch.setattr(Raster, "read", record_read)
    return windows


def assert_tiles_match(scene, halo=0):
    """Read every tile with `halo`, and compare it with a slice of the padded arrays."""
    padded_values = np.pad(PIXELS, [(0, 0), (halo, halo), (halo, halo)])
    padded_status = np.pad(STATUS, halo, constant_values=Status.NODATA)
    for window in scene.grid.iter_windows(TILE_SIZE, TILE_SIZE):
        left, top, width, height = window.flatten()
        rows, cols = Window(left, top, width + 2 * halo, height + 2 * halo).toslices()
        values, status = scene.read_with_halo(window, halo)
        assert values.flags.c_contiguous and status.flags.c_contiguous
        assert np.array_equal(status, padded_status[rows, cols])
        assert np.array_equal(values * (status == Status.VALID), padded_values[:, rows, cols])


@pytest.mark.parametrize("halo", [0, 3, 70])
def test_halo_is_nodata_beyond_the_grid(scene, halo):
    assert_tiles_match(scene, halo)


@pytest.mark.parametrize("halo", [3, 70])
def test_halo_reads_decode_each_tile_once(scene, decoded_windows, halo):
    with cache_tiles(scene, TILE_SIZE) as cached_scene:
        cached_scene.read(Window(64, 64, 64, 64))
        cached_scene.stop_pinning()
        assert_tiles_match(cached_scene, halo)
    assert len(decoded_windows) == TILE_COUNT


@pytest.mark.parametrize("memory_bytes", [0, 50_000, 1 << 20])
@pytest.mark.parametrize("halo", [0, 3])
def test_pinned_tiles_are_not_decoded_again(
    scene, decoded_windows, monkeypatch, memory_bytes, halo
):
    monkeypatch.setattr("rsclass.scene.cache.MAX_BUFFERED_BYTES", memory_bytes)
    with cache_tiles(scene, TILE_SIZE) as cached_scene:
        assert_tiles_match(cached_scene)
        cached_scene.stop_pinning()
        assert_tiles_match(cached_scene, halo)
    assert len(decoded_windows) == TILE_COUNT


def test_tiles_are_decoded_again_when_both_tiers_are_full(scene, decoded_windows, monkeypatch):
    monkeypatch.setattr("rsclass.scene.cache.MAX_BUFFERED_BYTES", 0)
    monkeypatch.setattr(tile_cache, "MAX_DISK_BYTES", 50_000)
    with cache_tiles(scene, TILE_SIZE) as cached_scene:
        assert_tiles_match(cached_scene)
        assert_tiles_match(cached_scene)
    assert TILE_COUNT < len(decoded_windows) < 2 * TILE_COUNT


def test_cache_directory_serves_another_scene_and_skips_a_truncated_tile(
    scene, decoded_windows, tmp_path
):
    directory = tmp_path / "tiles"
    cache = TileCacheDirectory.create(directory, TILE_SIZE)
    assert_tiles_match(cache.wrap_scene(scene, "scene", True))
    truncated_path = max(directory.iterdir())
    truncated_path.write_bytes(truncated_path.read_bytes()[:-1])

    assert_tiles_match(cache.wrap_scene(scene, "scene", False))

    assert len(decoded_windows) == TILE_COUNT + 1
    assert list(directory.iterdir()) == [truncated_path]
