import numpy as np
import pytest
import xarray as xr
from affine import Affine

import rsclass
from rsclass.errors import SceneError
from tests.rasters import make_noise, write_raster


def build_reduced_stack(pixel_offset):
    """A stackstac array after a reduction, which drops the attributes."""
    steps = 30.0 * (np.arange(20) + pixel_offset)
    coords = {"y": 5_000_010 - steps, "x": 500_010 + steps, "epsg": 32633}
    return xr.DataArray(make_noise(rows=20, cols=20), coords, ("band", "y", "x"))


@pytest.mark.parametrize("pixel_offset", [0, 0.5], ids=["corners", "centres"])
def test_stackstac_array_without_attributes_is_not_shifted(pixel_offset):
    array = build_reduced_stack(pixel_offset)
    labels = rsclass.predict(array, rsclass.fit(array, k=2))

    for source in (array, labels):
        assert rsclass.open_scene(source).grid.transform == Affine(
            30, 0, 500_010, 0, -30, 5_000_010
        )


def test_unaligned_stackstac_array_without_attributes_is_rejected():
    with pytest.raises(SceneError, match="centres or corners"):
        rsclass.open_scene(build_reduced_stack(0.2))


@pytest.mark.parametrize("lazy", [False, True])
def test_to_xarray_masks_each_band_separately(tmp_path, lazy):
    pixels = make_noise(rows=20, cols=20)
    pixels[1], pixels[2, :5], pixels[:, -1] = 0, 0, 0
    scene = rsclass.open_scene(write_raster(tmp_path / "a.tif", pixels, nodata=0))

    np.testing.assert_array_equal(scene.to_xarray(lazy), np.where(pixels, pixels, np.nan))


@pytest.mark.parametrize(("factor", "warning_count"), [(1, 0), (10, 1)])
def test_lazy_predict_warns_as_in_memory_predict_does(caplog, factor, warning_count):
    array = xr.DataArray(make_noise(), dims=("band", "y", "x"))
    model = rsclass.fit(array, k=3, sample=2000)
    messages = []
    for source in (array, array.chunk(100)):
        caplog.clear()
        rsclass.predict(source * factor, model).compute()
        messages.append(caplog.messages)

    assert messages[0] == messages[1]
    assert len(messages[0]) == warning_count
