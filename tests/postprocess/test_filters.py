import numpy as np
import pytest
from affine import Affine
from rasterio.crs import CRS
from skimage.filters import rank
from skimage.measure import label

from rsclass.geo.area import PixelAreas
from rsclass.geo.grid import Grid
from rsclass.postprocess.majority import apply_majority_filter
from rsclass.postprocess.patches import PixelWeights, mask_small_patches
from rsclass.postprocess.sieve import Sieve
from rsclass.util.parallel import Executor
from tests.rasters import UTM


def make_noisy_map(rows=150, cols=90, classes=5, seed=0):
    """Return 6 x 6 blocks with half of the pixels replaced by noise; 0 is nodata."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, classes + 1, (rows, cols)).repeat(6, 0).repeat(6, 1)[:rows, :cols]
    noise = rng.integers(0, classes + 1, (rows, cols))
    return np.where(rng.random((rows, cols)) < 0.5, blocks, noise).astype(np.uint8)


def split_stripes(pixels, rows):
    return [pixels[top : top + rows] for top in range(0, len(pixels), rows)]


def run_majority_filter(pixels, size, rows=256, thread_count=1):
    pixels = np.asarray(pixels, np.uint8)
    classes = range(1, int(pixels.max()) + 1)
    with Executor(thread_count, 2) as executor:
        return np.vstack(
            list(apply_majority_filter(split_stripes(pixels, rows), size, classes, executor))
        )


def run_sieve(
    pixels, hectares, rows=256, thread_count=1, crs=UTM["crs"], transform=UTM["transform"]
):
    pixels = np.asarray(pixels, np.uint8)
    sieve = Sieve(PixelAreas(Grid(*pixels.shape, CRS.from_user_input(crs), transform)), hectares)
    with Executor(thread_count, 2) as executor:
        result = np.vstack(list(sieve.filter_stripes(split_stripes(pixels, rows), executor)))
    return result, sieve.undersized.pixels[1:].sum()


def find_undersized_pixels(pixels, min_size):
    patches = label(pixels, connectivity=2)
    return (np.bincount(patches.ravel())[patches] < min_size) & (pixels > 0)


@pytest.mark.parametrize(("size", "rows", "thread_count"), [(3, 256, 1), (3, 1, 2), (21, 7, 2)])
def test_majority_matches_scikit_image_except_for_ties(size, rows, thread_count):
    pixels = make_noisy_map(40, 1100)
    window, valid = np.ones((size, size)), pixels > 0
    fractions = np.sort(rank.windowed_histogram(pixels, window, mask=valid), axis=2)
    has_majority = valid & (fractions[..., -1] > fractions[..., -2])
    expected = np.where(has_majority, rank.majority(pixels, window, mask=valid), pixels)
    assert np.array_equal(run_majority_filter(pixels, size, rows, thread_count), expected)


def test_majority_preserves_centre_on_tie_and_ignores_nodata():
    assert run_majority_filter([[1, 1, 1], [1, 3, 2], [2, 2, 2]], 3)[1, 1] == 3
    assert run_majority_filter([[0, 0, 0], [0, 3, 0], [0, 255, 255]], 3)[1].tolist() == [0, 255, 0]


@pytest.mark.parametrize("rows", [1, 5, 64, 256])
@pytest.mark.parametrize("min_size", [2, 12, 200, 20_000])
def test_small_patches_match_scikit_image(rows, min_size):
    pixels = make_noisy_map(classes=3, seed=min_size)
    weights = PixelWeights(*(np.ones(size, np.int64) for size in pixels.shape))
    layers = np.hstack(
        list(mask_small_patches(split_stripes(pixels, rows), weights, min_size, Executor(1, 1)))
    )
    assert np.array_equal(layers[0], pixels)
    assert np.array_equal(layers[1], np.where(find_undersized_pixels(pixels, min_size), 0, pixels))


@pytest.mark.parametrize("hectares", [0.5, 1, 20])
def test_sieve_preserves_large_patches_and_nodata_for_any_stripe_height(hectares):
    pixels, min_size = make_noisy_map(), hectares / 0.09
    result, undersized_count = run_sieve(pixels, hectares)
    is_retained = ~find_undersized_pixels(pixels, min_size)
    assert np.array_equal(result[is_retained], pixels[is_retained]) and result[~is_retained].all()
    assert undersized_count == find_undersized_pixels(result, min_size).sum() < 0.01 * pixels.size
    for rows, thread_count in ((3, 1), (17, 3)):
        striped_result, striped_undersized_count = run_sieve(pixels, hectares, rows, thread_count)
        assert (
            np.array_equal(striped_result, result) and striped_undersized_count == undersized_count
        )


def test_sieve_preserves_diagonal_of_exactly_min_area():
    pixels = 1 + np.eye(10, 30, 10)
    assert np.array_equal(run_sieve(pixels, 0.9, rows=4)[0], pixels)
    assert (run_sieve(pixels, 0.91, rows=4)[0] == 1).all()


def test_sieve_preserves_and_reports_patch_surrounded_by_nodata():
    pixels = np.pad([[2, 2, 2]], 3)
    for hectares in (1, 1e300):
        result, undersized_count = run_sieve(pixels, hectares)
        assert np.array_equal(result, pixels) and undersized_count == 3


def test_min_area_is_measured_in_ground_hectares():
    pixels = np.ones((600, 9))
    pixels[[5, 595], 4] = 2  # 0.1 degree square: 6,300 ha at 59.5 N, and 12,300 ha at 0.5 N
    result, _ = run_sieve(pixels, 7000, crs="EPSG:4326", transform=Affine(0.1, 0, 0, 0, -0.1, 60))
    assert result[[5, 595], 4].tolist() == [1, 2]
