import numpy as np
import pytest
import rasterio
import rioxarray

import rsclass
from rsclass.errors import OutputError
from rsclass.landcover.covers import Cover
from tests.batches import write_tile
from tests.commands import OLINDA
from tests.rasters import SIX_ROLES, read_band, write_raster


@pytest.fixture(scope="module")
def pixels():
    with rasterio.open(OLINDA) as scene:
        pixels = scene.read()
    pixels[:, 60:70, 40:300] = 0
    return pixels


@pytest.fixture(scope="module")
def path(tmp_path_factory, pixels):
    return write_raster(tmp_path_factory.mktemp("scene") / "s.tif", pixels, SIX_ROLES, nodata=0)


@pytest.fixture(scope="module")
def summary(path):
    return rsclass.classify(path, path.with_name("map.tif"), confidence_map=True, figure=False)


@pytest.fixture(scope="module")
def expected(summary):
    return read_band(summary.files["map"])


@pytest.mark.parametrize(
    ("profile", "options"),
    [
        ({"compress": "deflate", "blockysize": 5}, {"jobs": 3, "tile_size": 16}),
        ({"compress": "lzw", "tiled": True, "blockxsize": 48, "blockysize": 80}, {"jobs": 1}),
        ({"interleave": "band"}, {"jobs": 2, "tile_size": 112}),
    ],
)
def test_map_is_independent_of_layout_and_threads(
    tmp_path, pixels, summary, expected, profile, options
):
    scene = write_raster(tmp_path / "s.tif", pixels, SIX_ROLES, nodata=0, **profile)
    files = rsclass.classify(
        scene, tmp_path / "m.tif", confidence_map=True, figure=False, **options
    ).files
    assert np.array_equal(read_band(files["map"]), expected)
    assert np.array_equal(
        read_band(files["confidence"]), read_band(summary.files["confidence"]), equal_nan=True
    )


@pytest.mark.parametrize("chunks", [{"y": 100, "x": 173}, {"band": 2, "y": 350}])
def test_map_is_independent_of_dask_chunks(path, summary, expected, chunks):
    pytest.importorskip("dask")
    image = rioxarray.open_rasterio(path, chunks=chunks)
    assert np.array_equal(rsclass.predict(image, summary.model), expected)


def test_confidence_map_averages_to_the_legend_confidences(summary, expected):
    confidence = read_band(summary.files["confidence"])
    assert np.array_equal(np.isnan(confidence), expected == 0)
    for entry in summary.model.legend:
        if (expected == entry.value).mean() > 0.05:
            mean = confidence[expected == entry.value].mean()
            assert mean == pytest.approx(entry.confidence, abs=0.03)


def test_confidence_map_of_spectral_classes_has_the_class_confidence(tmp_path, path):
    result = rsclass.classify(path, tmp_path / "m.tif", k=4, confidence_map=True, figure=False)
    by_value = np.array([np.nan, *(entry.confidence for entry in result.model.legend)], np.float32)
    expected = by_value[read_band(result.files["map"])]
    assert np.array_equal(read_band(result.files["confidence"]), expected, equal_nan=True)


def test_overlapping_batch_tiles_have_no_seam(tmp_path, pixels, summary, expected):
    for left, right in ((0, 180), (170, 349)):
        tile_path = tmp_path / "in" / f"t{left}.tif"
        write_tile(tile_path, pixels[:, :, left:right], left, names=SIX_ROLES, nodata=0)
    rsclass.batch(tmp_path / "in", tmp_path / "out", model=summary.model, figure=False)
    assert np.array_equal(read_band(tmp_path / "out/t0.tif"), expected[:, :180])
    assert np.array_equal(read_band(tmp_path / "out/t170.tif"), expected[:, 170:])


def test_cover_batch_does_not_resume_with_k(tmp_path, pixels):
    write_tile(tmp_path / "in/t.tif", pixels[:, :50, :50], names=SIX_ROLES)
    rsclass.batch(tmp_path / "in", tmp_path / "out", figure=False)
    with pytest.raises(OutputError, match="was the default, and is now 12"):
        rsclass.batch(tmp_path / "in", tmp_path / "out", k=12, figure=False)


def test_reference_names_the_classes_of_a_cover_map(tmp_path, summary, expected):
    lines = ["x,y,class"]
    for cover, name in ((Cover.WATER, "Sea"), (Cover.TREES, "Forest"), (Cover.BUILT_UP, "Town")):
        row, col = np.argwhere(expected == cover)[0]
        lines.append(f"{500_015 + 30 * col},{4_999_985 - 30 * row},{name}")
    (tmp_path / "points.csv").write_text("\n".join(lines))
    named = rsclass.relabel(
        summary.files["map"], tmp_path / "n.tif", reference=tmp_path / "points.csv", field="class"
    )
    values = {entry.name: entry.value for entry in named.model.legend}
    assert values.keys() == {"Sea", "Forest", "Town"}
    assert (read_band(tmp_path / "n.tif")[expected == Cover.WATER] == values["Sea"]).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 3), (40, 40)])
def test_tiny_or_constant_scene_is_mapped(tmp_path, caplog, shape):
    pixels = np.tile(np.array([200, 380, 220, 2900, 1300, 550], "uint16")[:, None, None], shape)
    rsclass.classify(write_raster(tmp_path / "s.tif", pixels, SIX_ROLES), tmp_path / "m.tif")
    [cover] = np.unique(read_band(tmp_path / "m.tif"))
    assert cover in (Cover.TREES, Cover.LOW_VEGETATION) and "unlike" not in caplog.text
