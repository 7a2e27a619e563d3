"""DataArrays, GeoDataFrames and geometries as arguments and results."""

import gc

import geopandas
import numpy as np
import pytest
import rioxarray
import shapely
import xarray as xr
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import rsclass
from rsclass.maps.classmap import open_map
from tests.rasters import make_noise, read_band, write_raster

NORTH_WEST = shapely.box(500_000, 4_999_400, 500_600, 5_000_000)  # 20 x 20 pixels


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    directory = tmp_path_factory.mktemp("map")
    scene = write_raster(directory / "scene.tif", make_noise(2, 150, 170))
    return rsclass.classify(scene, directory / "map.tif", k=4, figure=False)


@pytest.fixture(scope="module")
def image(summary):
    return rioxarray.open_rasterio(summary.files["map"].with_name("scene.tif")).load()


@pytest.fixture(scope="module")
def labels(image, summary):
    return rsclass.predict(image, summary.model)


@pytest.fixture(scope="module")
def frame():
    return geopandas.GeoDataFrame({"class": ["Class 1"]}, geometry=[NORTH_WEST], crs=32633)


def test_aoi_and_mask_accept_geometries(image, summary, labels, frame):
    for polygons in (NORTH_WEST, [NORTH_WEST], frame.to_crs(4326), frame.geometry):
        clipped = rsclass.predict(image, summary.model, aoi=polygons)
        masked = rsclass.predict(image, summary.model, mask=polygons)
        assert np.array_equal(clipped, labels[:20, :20])
        assert (masked == 0).sum() == 400 and not masked[:20, :20].any()


def test_data_array_mask_outlives_the_call(image, summary, labels):
    lazy = rsclass.predict(image.chunk(x=90), summary.model, mask=labels == 2)
    gc.collect()

    assert np.array_equal(lazy, labels.where(labels != 2, 0))


def test_assess_gives_the_same_result_for_objects_and_files(summary, labels, frame, tmp_path):
    frame.to_file(tmp_path / "reference.gpkg")
    expected = rsclass.assess(summary.files["map"], tmp_path / "reference.gpkg")

    assert rsclass.assess(labels, frame) == expected
    assert rsclass.assess(labels.chunk(y=70).T, {"Class 1": NORTH_WEST}) == expected
    assert rsclass.assess(labels, labels[:50].where(labels[:50] > 1)).overall_accuracy == 1
    assert "<table>" in expected._repr_html_()


def test_relabel_accepts_a_prediction_and_an_opened_map(summary, labels, frame, tmp_path):
    expected = labels.values.copy()
    expected[:20, :20] = 1
    for source in (labels, rioxarray.open_rasterio(summary.files["map"])):
        rsclass.relabel(source, tmp_path / "new.tif", paint=frame, figure=False, overwrite=True)
        assert np.array_equal(read_band(tmp_path / "new.tif"), expected)


def test_areas_accept_objects(labels, frame):
    table = rsclass.compute_areas(labels, frame, field="class")

    pixel_counts = [record["pixels"] for record in table.to_records()]
    assert pixel_counts[:4] == np.bincount(labels[:20, :20].values.ravel())[1:].tolist()


def test_errors_name_the_object(labels, frame):
    with pytest.raises(rsclass.RsclassError, match=r"^<DataArray>: has 2 steps along time"):
        rsclass.assess(labels.expand_dims(time=2), frame)
    with pytest.raises(rsclass.RsclassError, match=r"^<GeoDataFrame \w+>: it has no field 'x'"):
        rsclass.assess(labels, frame, "x")


def test_temporary_raster_is_deleted_with_its_map(labels):
    directory = open_map(labels).path.parent
    gc.collect()

    assert not directory.exists()


def test_batch_does_not_resume_with_another_geometry(summary, tmp_path):
    scene = summary.files["map"].with_name("scene.tif")
    options = {"model": summary.model, "figure": False, "jobs": 1}
    rsclass.batch(scene, tmp_path, aoi=NORTH_WEST, **options)

    assert rsclass.batch(scene, tmp_path, aoi=NORTH_WEST, **options).skipped == 1
    with pytest.raises(rsclass.RsclassError, match="aoi"):
        rsclass.batch(scene, tmp_path, aoi=NORTH_WEST.buffer(60), **options)


@pytest.mark.parametrize("cleanup", [{"majority": 5}, {"majority": 3, "min_area": 0.9}])
def test_predict_cleans_up_as_classify_does(image, summary, tmp_path, cleanup):
    rsclass.classify(image, tmp_path / "map.tif", model=summary.model, figure=False, **cleanup)

    eager = rsclass.predict(image, summary.model, **cleanup)
    lazy = rsclass.predict(image.chunk(y=70, x=55), summary.model, **cleanup)

    assert np.array_equal(eager, read_band(tmp_path / "map.tif"))
    assert lazy.chunks == ((70, 70, 10), (55, 55, 55, 5)) and lazy.compute().equals(eager)


@pytest.mark.parametrize("engine", ["scipy", "netcdf4", "h5netcdf"])
def test_prediction_round_trips_through_netcdf(labels, tmp_path, engine):
    labels.to_netcdf(tmp_path / "map.nc", engine=engine)

    stored = xr.load_dataarray(tmp_path / "map.nc", engine=engine, decode_coords="all")

    assert np.array_equal(stored, labels) and stored.flag_values.tolist() == [1, 2, 3, 4]
    assert stored.flag_meanings == "Class_1 Class_2 Class_3 Class_4"
    class_map = open_map(stored)
    assert list(class_map.names.values()) == labels.class_names
    assert class_map.grid == open_map(labels).grid and len(class_map.load_model().legend) == 4


def test_plot_has_the_legend_and_extent_of_the_map(labels, summary):
    for source in (labels, summary):
        axes = rsclass.plot_map(source, Figure().subplots(), title="$1")

        legend = axes.get_legend()
        assert [text.get_text() for text in legend.get_texts()] == labels.class_names
        assert [to_hex(p.get_facecolor()) for p in legend.get_patches()] == labels.class_colors
        assert axes.get_xlim() == (500_000, 505_100) and axes.get_ylim() == (4_995_500, 5_000_000)
