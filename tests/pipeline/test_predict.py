import warnings

import numpy as np
import pytest
import rasterio
import rioxarray
import xarray as xr
from affine import Affine

import rsclass
from rsclass.errors import ModelError, OutputError, SceneError
from rsclass.scene.arrays.numpy import is_band_axis_first
from tests.commands import OLINDA
from tests.rasters import SIX_ROLES, UTM, make_noise, read_band, write_raster

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """A scene with scales, band names, and nodata in a corner of one band."""
    with rasterio.open(OLINDA) as scene:
        pixels = scene.read()[:, :150, :200].astype("uint16")
    pixels[2, :9, :7] = 999
    path = write_raster(tmp_path_factory.mktemp("scene") / "s.tif", pixels, SIX_ROLES, nodata=999)
    with rasterio.open(path, "r+") as scene:
        scene.scales, scene.offsets = [0.5] * 6, [-2] * 6
    return path


@pytest.fixture(scope="module")
def model(path):
    return rsclass.classify(path, path.with_name("map.tif"), k=5, figure=False).model


@pytest.fixture(scope="module")
def expected(path, model):
    return read_band(path.with_name("map.tif"))


def open_data_array(path, **options):
    return rioxarray.open_rasterio(path, **options)


def open_as_odc_stac(path):
    """A variable for each band, a time dimension and `nodata`."""
    image = open_data_array(path, chunks={"y": 64, "x": 80})
    attrs = {"nodata": 999, "units": "1", "scale_factor": 0.5, "add_offset": -2}
    bands = {n: (("time", "y", "x"), b.data[None], attrs) for n, b in zip(SIX_ROLES, image)}
    time = np.array(["2020-02-03"], "M8[ns]")
    return xr.Dataset(bands, {**image.drop_vars("band").coords, "time": time})


def open_as_stackstac(path):
    """Rescaled floats with NaN, coordinates of top left corners, and the CRS in attributes."""
    values = open_data_array(path, mask_and_scale=True).values.astype(float)[None]
    coords = {
        "time": np.array(["2020-02-03"], "M8[ns]"),
        "band": [f"asset{i}" for i in range(6)],
        "common_name": ("band", list(SIX_ROLES)),
        "y": 5_000_000 - 30.0 * np.arange(150),
        "x": 500_000 + 30.0 * np.arange(200),
        "epsg": 32633,
    }
    attrs = {"crs": "epsg:32633", "transform": UTM["transform"], "resolution": 30}
    data = da.from_array(values, (1, 1, 100, 100))
    return xr.DataArray(data, coords, ("time", "band", "y", "x"), attrs=attrs)


ARRAY_FACTORIES = {
    "unloaded": open_data_array,
    "loaded": lambda path: open_data_array(path).load(),
    "chunked": lambda path: open_data_array(path, chunks={"band": 1, "y": 70, "x": 90}),
    "decoded": lambda path: open_data_array(path, mask_and_scale=True),
    "x, band, y": lambda path: open_data_array(path).load().transpose("x", "band", "y"),
    "variables": lambda path: open_data_array(path, band_as_variable=True),
    "odc-stac": open_as_odc_stac,
    "stackstac": open_as_stackstac,
    "to_xarray": lambda path: rsclass.open_scene(path).to_xarray(),
    "lazy to_xarray": lambda path: rsclass.open_scene(path).to_xarray(lazy=True),
}


@pytest.mark.parametrize("array_type", ARRAY_FACTORIES)
def test_xarray_gives_the_same_map_as_its_file(tmp_path, path, model, expected, array_type):
    array = ARRAY_FACTORIES[array_type](path)

    labels = rsclass.predict(array, model)
    rsclass.classify(array, tmp_path / "map.tif", k=5, figure=False)

    assert labels.dtype == np.uint8 and labels.rio.nodata == 0 and labels.rio.crs == UTM["crs"]
    assert (labels.squeeze().transpose("y", "x").values == expected).all()
    assert (labels.x == array.x).all() and (labels.y == array.y).all()
    assert labels.class_names == [entry.name for entry in model.legend]
    with rasterio.open(tmp_path / "map.tif") as class_map:
        assert (class_map.read(1) == expected).all()
        assert (class_map.crs, class_map.transform) == (UTM["crs"], UTM["transform"])


def test_numpy_array_gives_the_same_map_as_its_file(path, model, expected):
    with rasterio.open(path) as scene:
        pixels, masked = scene.read(), scene.read(masked=True)
    scaling = {"scale": 0.5, "offset": -2}
    arrays = [pixels, pixels.transpose(1, 2, 0).copy(), pixels.astype(">u2"), da.asarray(pixels)]

    for array in arrays:
        assert (rsclass.predict(array, model, nodata=999, **scaling) == expected).all()
    assert (rsclass.predict(masked, model, **scaling) == expected).all()
    assert (rsclass.predict(path, model) == expected).all()
    refitted = rsclass.fit(masked, k=5, band_names=SIX_ROLES, **scaling)
    assert (refitted.centres == model.centres).all()
    assert rsclass.predict(masked, rsclass.fit(masked, k=2, bands=[1, 2])).all()


def test_two_dimensional_array_is_one_band():
    image = np.array([[1.0, 2, np.nan], [50, 51, 52]])
    assert rsclass.predict(image, rsclass.fit(image, k=2)).values.tolist() == [[1, 1, 0], [2, 2, 2]]


@pytest.mark.parametrize("options", [{}, {"bounds": (500_300, 4_997_000, 503_000, 4_999_700)}])
def test_dask_input_stays_lazy_and_read_options_apply(path, model, options):
    def fail_on_compute(*_, **__):
        raise AssertionError("computed")

    array = ARRAY_FACTORIES["chunked"](path)
    with dask.config.set(scheduler=fail_on_compute):
        labels = rsclass.predict(array, model, **options)

    assert options or labels.chunks == array.chunks[1:]
    assert labels.chunks and labels.equals(rsclass.predict(path, model, **options))


def test_every_date_is_labelled_and_fitted(tmp_path, path, model, expected):
    first = open_as_stackstac(path)
    second = first.copy(data=first.data[..., ::-1]).assign_coords(time=first.time + 86_400 * 10**9)
    dates = xr.concat([first, second], "time").transpose("y", "time", "x", "band")

    labels = rsclass.predict(dates, model)

    assert labels.dims == ("y", "time", "x") and (labels.time == dates.time).all()
    assert (labels.isel(time=1).values == expected[:, ::-1]).all()
    assert rsclass.fit(dates, k=2).fit_metadata["scenes"] == 2
    stacked = rsclass.fit(dates, k=2, stack=True)
    assert len(stacked.bands) == 12
    assert rsclass.predict(dates, stacked, stack=True).dims == ("y", "x")
    with pytest.raises(SceneError, match="2 dates"):
        rsclass.classify(dates, tmp_path / "map.tif")
    summary = rsclass.classify(dates.isel(time=1), tmp_path / "map.tif", model=model, figure=False)
    assert summary.origin.date == "2020-02-04"


@pytest.mark.parametrize("array_type", ["loaded", "stackstac"])
def test_slice_preserves_georeferencing(path, array_type):
    grid = rsclass.open_scene(
        ARRAY_FACTORIES[array_type](path).isel(y=slice(10, 11), x=slice(5, None))
    ).grid
    assert grid.transform == UTM["transform"] @ Affine.translation(5, 10)


def test_rotated_grid_preserves_georeferencing(tmp_path):
    rotated = UTM["transform"] @ Affine.rotation(30)
    array = open_data_array(
        write_raster(tmp_path / "s.tif", make_noise(3, 20, 20), transform=rotated)
    )

    assert rsclass.predict(array, rsclass.fit(array, k=2)).rio.transform() == rotated
    slice_transform = rsclass.open_scene(array[:, 4:, 2:]).grid.transform
    assert slice_transform.almost_equals(rotated @ Affine.translation(2, 4))


def test_scl_variable_masks_cloud(path, model, expected):
    dataset = open_as_odc_stac(path)
    dataset["scl"] = xr.where(dataset.red.y > 4_999_700, 9, 4).broadcast_like(dataset.red)

    labels = rsclass.predict(dataset, model).values[0]

    assert not labels[:10].any() and (labels[10:] == expected[10:]).all()
    assert (rsclass.predict(dataset, model, keep_clouds=True) == expected).all()


def test_bands_are_matched_by_name_and_other_units_are_rejected(path, model, expected):
    dataset = open_as_odc_stac(path)
    assert (rsclass.predict(dataset[list(SIX_ROLES[::-1])], model) == expected).all()
    with pytest.raises(ModelError, match="lacks swir2"):
        rsclass.predict(dataset.drop_vars("swir2"), model)
    for array in (open_as_stackstac(path), open_as_stackstac(path).compute()):
        with pytest.raises(ModelError, match="same units"):
            rsclass.predict(array / 10_000, model).compute()


def test_source_file_of_an_array_is_not_overwritten(path):
    with pytest.raises(OutputError, match="one of the inputs"):
        rsclass.classify(open_data_array(path), path, overwrite=True)


@pytest.mark.parametrize(
    ("shape", "band_count", "expected_first"),
    [
        *[
            (shape, None, True)
            for shape in ((4, 90, 70), (200, 145, 145), (4, 9, 9), (90, 700, 600))
        ],
        *[
            (shape, None, False)
            for shape in ((90, 70, 4), (145, 145, 200), (10, 10, 3), (610, 340, 103))
        ],
        ((100, 120, 150), 150, False),
    ],
)
def test_band_axis_is_inferred_from_the_shape(shape, band_count, expected_first):
    assert is_band_axis_first(shape, band_count) == expected_first


@pytest.mark.parametrize(
    "shape",
    [(224, 500, 100), (200, 20, 20), (6, 4, 4), (3, 100, 4), (4, 100, 4), (1, 900, 6), (50,) * 3],
)
def test_ambiguous_band_axis_is_rejected(shape):
    with pytest.raises(SceneError, match="which axis"):
        is_band_axis_first(shape, None)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.ones((100, 120, 150), "u1"), "which axis"),
        (np.ones(5), "its shape is"),
        (np.ones((3, 0, 4)), "empty"),
        (np.ones((2, 4, 4), complex), "expected real numbers"),
        (xr.Dataset(), "no variables"),
        (xr.DataArray(np.ones(4)), "Name them"),
        (xr.DataArray(np.ones((2, 3, 4, 4)), dims=("a", "b", "y", "x")), "a or b may hold"),
        (7, "source must be a path"),
    ],
)
def test_invalid_source_error_names_the_cause(source, cause):
    with pytest.raises(SceneError, match=cause):
        rsclass.fit(source)


def test_inapplicable_options_are_rejected(path, model):
    with pytest.raises(TypeError, match="cog"):
        rsclass.predict(path, model, cog=True)
    with pytest.raises(SceneError, match="already open"):
        rsclass.predict(rsclass.open_scene(path), model, nodata=0)


@pytest.fixture
def per_band_scaled_array(tmp_path):
    path = write_raster(tmp_path / "s.tif", make_noise(4, 20, 20), SIX_ROLES[:4])
    with rasterio.open(path, "r+") as scene:
        scene.scales, scene.offsets = [1, 2, 3, 4], [10, 20, 30, 40]
    with warnings.catch_warnings(action="ignore"):  # rioxarray warns of unequal scales
        return open_data_array(path)


def get_band_properties(array):
    return [(band.role, band.scale, band.offset) for band in rsclass.open_scene(array).bands]


@pytest.mark.parametrize("numbers", [[4, 3, 2, 1], [3, 2, 1], [2, 4], [4], 4])
def test_selected_bands_preserve_names_scales_and_offsets(per_band_scaled_array, numbers):
    expected = [(SIX_ROLES[n - 1], n, 10 * n) for n in np.ravel(numbers)]
    named = per_band_scaled_array.assign_coords(band=list(SIX_ROLES[:4]))

    assert get_band_properties(per_band_scaled_array.sel(band=numbers)) == expected
    assert get_band_properties(named.isel(band=np.subtract(numbers, 1))) == expected


def test_reassigned_attributes_are_used_and_ambiguous_scales_are_rejected(per_band_scaled_array):
    subset = per_band_scaled_array.sel(band=[3, 2, 1])
    renamed = subset.assign_attrs(long_name=("red", "green", "blue"))

    assert get_band_properties(renamed) == [("red", 3, 30), ("green", 2, 20), ("blue", 1, 10)]
    with pytest.raises(SceneError, match="'scales' has 4 values"):
        rsclass.open_scene(subset.drop_vars("band"))


def test_unloaded_array_is_read_on_demand(path):
    assert rsclass.open_scene(open_data_array(path)).is_compressed
    assert not rsclass.open_scene(open_data_array(path).load()).is_compressed


@pytest.mark.parametrize("chunks", [(6, 150, 200), (2, 70, 90)])
def test_mask_of_a_dask_array_is_nodata(path, model, expected, chunks):
    with rasterio.open(path) as scene:
        masked = da.from_array(scene.read(masked=True), chunks, asarray=False)
    scaling = {"scale": 0.5, "offset": -2}

    for array in (masked, xr.DataArray(masked, dims=("band", "y", "x"))):
        assert (rsclass.predict(array, model, **scaling) == expected).all()
        refitted = rsclass.fit(array, k=5, band_names=SIX_ROLES, **scaling)
        assert (refitted.centres == model.centres).all()
    undeclared_masked = masked.map_blocks(np.ma.copy, meta=np.empty((0, 0, 0), "uint16"))
    with pytest.raises(SceneError, match="masked arrays"):
        rsclass.fit(undeclared_masked)
    assert (
        rsclass.predict(da.ma.masked_array(undeclared_masked), model, **scaling) == expected
    ).all()


@pytest.mark.parametrize("wrap", [np.asarray, da.asarray])
def test_list_of_arrays_is_stacked(tmp_path, wrap):
    first, second = make_noise(2, 40, 40), make_noise(3, 40, 40, seed=1)
    joined, arrays = np.vstack([first, second]), [wrap(first), wrap(second)]

    model = rsclass.fit(arrays, k=3, stack=True)

    assert (model.centres == rsclass.fit(joined, k=3).centres).all()
    expected = rsclass.predict(joined, model)
    assert (rsclass.predict(arrays, model, stack=True) == expected).all()
    rsclass.classify(arrays, tmp_path / "map.tif", k=3, stack=True, figure=False)
    assert (read_band(tmp_path / "map.tif") == expected).all()
    with pytest.raises(SceneError, match="either paths or arrays"):
        rsclass.fit([first, OLINDA], stack=True)


@pytest.mark.parametrize("chunks", [20, 100, 600])
@pytest.mark.parametrize("options", [{}, {"bounds": (0, 0, 600, 500)}])
def test_units_check_is_independent_of_dark_or_bright_chunks(chunks, options):
    pixels = make_noise(3, 600, 600, "float32")
    pixels[:, :400] /= 10_000
    pixels[:, 580:, 580:] *= 100
    coords = {"y": np.arange(600, 0, -1) - 0.5, "x": np.arange(600) + 0.5}
    array = xr.DataArray(pixels, coords, ("band", "y", "x"))
    model, lazy = rsclass.fit(array, k=3), array.chunk(y=chunks, x=max(100, chunks))

    assert rsclass.predict(lazy, model, **options).equals(rsclass.predict(array, model, **options))
    with pytest.raises(ModelError, match="same units"):
        rsclass.predict(lazy * 1000, model, **options)[:5, :5].compute()


def test_scene_with_a_modified_file_is_rejected(tmp_path):
    scene = rsclass.open_scene(write_raster(tmp_path / "a.tif", make_noise()))
    model = rsclass.fit(scene, k=2)
    write_raster(tmp_path / "a.tif", make_noise(), tiled=True)
    for operation in (scene.to_xarray, lambda: rsclass.predict(scene, model)):
        with pytest.raises(SceneError, match=r"a\.tif has changed"):
            operation()


@pytest.mark.parametrize("chunks", [None, 100])
def test_corrupt_source_file_raises_scene_error(tmp_path, chunks):
    path = write_raster(tmp_path / "a.tif", make_noise(), compress="deflate")
    with path.open("r+b") as file:
        file.seek(100_000)
        file.write(bytes(5000))
    with pytest.raises(SceneError, match="source file cannot be read"):
        rsclass.classify(rioxarray.open_rasterio(path, chunks=chunks), tmp_path / "map.tif")
