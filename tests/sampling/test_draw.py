import numpy as np

import rsclass
from rsclass.options import RunOptions
from rsclass.sampling.draw import draw_sample
from tests.rasters import make_noise, write_raster


def test_sample_positions_index_the_sampled_values(tmp_path):
    images = np.array([make_noise(3, 300, 520, seed=seed) for seed in range(2)])
    scenes = [rsclass.open_scene(write_raster(tmp_path / f"{i}.tif", images[i])) for i in range(2)]

    sample = draw_sample(scenes, 1000, 0, RunOptions(tile_size=256)).sample

    scene_indices, rows, cols = sample.positions.T
    assert set(scene_indices) == {0, 1}
    assert np.array_equal(images[scene_indices, :, rows, cols].T, sample.values)
