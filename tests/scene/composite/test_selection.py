import numpy as np
import pytest

from rsclass.scene import Block, Status
from rsclass.scene.composite.selection import select_observations

# Blue, red, nir and swir1 x 10,000.
FOREST = np.array([300, 300, 3000, 1400])
SOIL = np.array([1200, 2200, 2900, 3600])
SAND = np.array([2200, 4000, 4800, 5800])
WATER = np.array([400, 250, 150, 80])
ROOF = np.array([4500, 4700, 4800, 4400])
SNOW = np.array([8500, 8300, 7200, 800])
CLOUD = np.array([6000, 5800, 6200, 4600])
HAZE = np.array([450, 380, 300, 200])
SHADE = np.array([0.5, 0.38, 0.3, 0.25])


def select(*spectra, statuses=None, date_ranks=None):
    count = len(spectra)
    blocks = [
        Block(np.reshape(spectrum, (4, 1, 1)).astype("uint16"), np.full((1, 1), status, "uint8"))
        for spectrum, status in zip(spectra, statuses or [0] * count)
    ]
    scalings = np.tile([1e-4, 0], (count, 4, 1))
    ranks = np.array(date_ranks or range(1, count + 1))
    return [
        array.item() for array in select_observations(blocks, np.arange(4), scalings, ranks, True)
    ]


@pytest.mark.parametrize("ground", [FOREST, SOIL, SAND, WATER], ids=str)
def test_single_clear_date_is_selected_over_cloud_and_haze(ground):
    assert select(CLOUD, ground + HAZE, ground, (ground + CLOUD) / 2, CLOUD) == [2, 1, 0]


@pytest.mark.parametrize("ground", [FOREST, SOIL, SAND], ids=str)
def test_cloud_shadow_is_rejected_even_on_most_dates(ground):
    assert select(ground * SHADE, ground) == [1, 1, 0]
    assert select(ground * SHADE, CLOUD, ground, ground * SHADE) == [2, 1, 0]


def test_terrain_shadow_of_every_date_is_clear():
    shadow = FOREST * SHADE
    assert select(shadow * 0.9, CLOUD, shadow, shadow * 1.1) == [2, 3, 0]


def test_medoid_of_clear_observations_is_selected():
    assert select(FOREST * 0.9, FOREST * 1.1, FOREST, CLOUD, CLOUD) == [2, 3, 0]


def test_water_on_most_dates_is_not_rejected_as_shadow():
    assert select(WATER, FOREST, WATER, WATER) == [0, 3, 0]


def test_stable_white_surface_is_selected_over_its_shadow():
    assert select(ROOF * SHADE, ROOF * 0.98, ROOF, CLOUD * 1.3, ROOF * 1.02) == [2, 3, 0]


def test_snow_ranks_between_ground_and_cloud():
    assert select(CLOUD, SNOW)[0] == 1
    assert select(CLOUD, SNOW, SOIL)[0] == 2


def test_tiles_of_one_date_count_once():
    assert select(FOREST, FOREST, FOREST, date_ranks=[1, 1, 2]) == [0, 2, 0]


def test_excluded_observations_are_never_selected():
    assert select(FOREST, SOIL, statuses=[Status.CLOUD, 0]) == [1, 1, 0]
    assert select(FOREST, SOIL, statuses=[Status.CLOUD, Status.NODATA])[1:] == [0, Status.CLOUD]
