import numpy as np

from rsclass.sampling.saturation import detect_saturated_pixels


def test_detector_flags_saturation_but_not_small_distant_cover():
    values = np.random.default_rng(0).integers(1000, 1200, (2, 5000)).astype("f4")
    values[0, :5] = 65535
    values[1, 10:20] = np.arange(9000, 9010)
    assert np.flatnonzero(detect_saturated_pixels(values)).tolist() == [0, 1, 2, 3, 4]
