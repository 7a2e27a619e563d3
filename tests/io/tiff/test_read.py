import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.windows import Window

from rsclass.io.tiff.read import CorruptBlockError, TiffBlocks, _decompress_lzw
from tests.rasters import make_noise, write_raster

TILED_LAYOUT = {"tiled": True, "blockxsize": 32, "blockysize": 48}


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"compress": "deflate", "blockysize": 7},
        {"compress": "deflate", "predictor": 2, "blockysize": 1},
        {"compress": "deflate", "predictor": 2, "bigtiff": "yes", **TILED_LAYOUT},
        TILED_LAYOUT,
        {"compress": "zstd", "predictor": 2, **TILED_LAYOUT},
        {"compress": "lzw", "predictor": 2, **TILED_LAYOUT},
    ],
)
def test_window_read_equals_written_pixels(tmp_path, dtype, interleave, layout):
    pixels = make_noise(3, 101, 77, dtype)
    path = write_raster(tmp_path / "a.tif", pixels, interleave=interleave, **layout)
    blocks = TiffBlocks.open(path, pixels.dtype)
    for window in (Window(0, 0, 77, 101), Window(33, 50, 40, 51), Window(76, 9, 1, 1)):
        out = np.empty((2, window.height, window.width), dtype)
        blocks.read([3, 1], window, out)
        assert np.array_equal(out, pixels[[2, 0]][:, *window.toslices()])


@pytest.mark.parametrize(
    ("dtype", "predictor", "band_count"),
    [("float32", 3, 1), ("float32", 3, 11), ("uint16", 2, 19), ("float64", 2, 2)],
)
@pytest.mark.parametrize("layout", [{"blockysize": 5}, TILED_LAYOUT])
def test_predictor_decoding_is_lossless(tmp_path, dtype, predictor, band_count, layout):
    pixels = (np.random.default_rng(0).random((band_count, 60, 45)) * 65535).astype(dtype)
    path = write_raster(
        tmp_path / "a.tif", pixels, compress="deflate", predictor=predictor, **layout
    )
    band_indices = np.random.default_rng(1).permutation(band_count)
    for window in (Window(0, 0, 45, 60), Window(13, 7, 30, 50)):
        out = np.empty((band_count, window.height, window.width), dtype)
        TiffBlocks.open(path, pixels.dtype).read(band_indices + 1, window, out)
        assert np.array_equal(out, pixels[band_indices][:, *window.toslices()])


@pytest.mark.parametrize("layout", [{"compress": "packbits"}, {"endianness": "big"}, {"nbits": 12}])
def test_open_returns_none_for_unsupported_layout(tmp_path, layout):
    assert (
        TiffBlocks.open(write_raster(tmp_path / "a.tif", make_noise(), **layout), np.dtype("u2"))
        is None
    )


@pytest.mark.parametrize("compress", ["none", "deflate", "lzw", "zstd"])
def test_truncated_file_raises_corrupt_block_error(tmp_path, compress):
    path = write_raster(tmp_path / "a.tif", make_noise(), compress=compress)
    path.write_bytes(path.read_bytes()[:-50])
    blocks = TiffBlocks.open(path, np.dtype("u2"))
    with pytest.raises(CorruptBlockError):
        blocks.read([1], Window(0, 0, 300, 300), np.empty((1, 300, 300), "u2"))


@pytest.mark.parametrize("value_count", [1, 2, 256])
def test_lzw_decodes_long_runs_and_table_resets(tmp_path, value_count):
    pixels = np.random.default_rng(0).integers(1, value_count + 1, (1, 600, 900)).astype("uint8")
    path = write_raster(tmp_path / "a.tif", pixels, compress="lzw", blockysize=600)
    out = np.empty_like(pixels)

    TiffBlocks.open(path, pixels.dtype).read([1], Window(0, 0, 900, 600), out)

    assert np.array_equal(out, pixels)


@settings(deadline=None)
@given(data=st.binary(max_size=3000), size=st.integers(1, 5000))
def test_lzw_output_of_arbitrary_bytes_is_bounded(data, size):
    assert len(_decompress_lzw(b"\x80\x00" + data, size)) <= size
