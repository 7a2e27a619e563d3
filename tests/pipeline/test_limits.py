import numpy as np
import pytest

import rsclass
from rsclass.errors import OptionError, SceneError
from rsclass.geo.grid import get_stripe_height
from rsclass.limits import MAX_SIDE
from tests.rasters import make_noise, read_band, write_raster


@pytest.mark.parametrize("options", [{"distance_map": True}, {"majority": 5, "min_area": 0.5}])
@pytest.mark.parametrize("tile_size", [None, 48])
def test_spooled_stripes_give_the_same_map(tmp_path, monkeypatch, options, tile_size):
    source = write_raster(tmp_path / "a.tif", make_noise(rows=300, cols=700))
    model = rsclass.fit(source, k=3, sample=500)

    def write_rasters(name):
        path = tmp_path / f"{name}.tif"
        summary = rsclass.classify(
            source, path, model=model, figure=False, tile_size=tile_size, **options
        )
        copy = rsclass.relabel(path, tmp_path / f"{name}2.tif", majority=3, figure=False)
        paths = summary.files["map"], summary.files.get("distance", path), copy.files["map"]
        return list(map(read_band, paths))

    expected = write_rasters("in_memory")
    monkeypatch.setattr("rsclass.geo.grid._MAX_STRIPE_PIXELS", 700 * 32)
    monkeypatch.setattr("rsclass.util.tile_spool._MAX_PIECE_WIDTH", 300)
    monkeypatch.setattr("rsclass.io.tiff.write._SPOOL_READ_WIDTH", 256)

    assert get_stripe_height(700) == 32
    np.testing.assert_array_equal(write_rasters("spooled"), expected)


def test_stripe_size_is_bounded():
    assert get_stripe_height(10_980) == 256
    assert get_stripe_height(MAX_SIDE) * MAX_SIDE <= 1 << 24


@pytest.mark.parametrize(
    ("band_count", "size"), [(4, 200_000_000), (1, 11_000_000), (30, 3_000_000)]
)
def test_sample_over_the_memory_limit_is_rejected(band_count, size):
    pixels = np.broadcast_to(np.uint8(1), (band_count, 20_000, 20_000))

    with pytest.raises(OptionError, match="exceeds the memory limit"):
        rsclass.fit(pixels, sample=size)


def test_default_sample_shrinks_with_many_bands(monkeypatch):
    monkeypatch.setattr("rsclass.sampling.filtering._MAX_DEFAULT_SAMPLE_VALUES", 4000)

    assert rsclass.fit(make_noise(), k=2).fit_metadata["sample"] == 1000


def test_min_area_on_too_wide_a_map_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr("rsclass.postprocess.cleanup.MAX_SIEVE_HALO_PIXELS", 1600)
    source = write_raster(tmp_path / "a.tif", make_noise(rows=20))

    with pytest.raises(SceneError, match="at most 100 pixels wide"):
        rsclass.classify(source, tmp_path / "m.tif", k=2, min_area=0.5)
