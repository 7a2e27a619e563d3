from dataclasses import fields

import numpy as np
import pytest

import rsclass
from rsclass.errors import OptionError
from rsclass.options import Options
from tests.rasters import make_noise, write_raster

NAMES = [field.name for group in vars(Options()).values() for field in fields(group)]
STRING_OPTION_NAMES = {
    "bands",
    "band_names",
    "sensor",
    "mask",
    "aoi",
    "scheduler",
    "model",
    "train",
    "title",
}


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "in.tif", make_noise(3, 8, 8))


@pytest.mark.parametrize("name", [*NAMES, "model"])
def test_wrong_type_error_names_the_option(scene, name):
    invalid_values = [object(), [object()], np.full((2, 2, 2), 0.5), 1j]
    if name not in STRING_OPTION_NAMES:
        invalid_values.append("12")
    for value in invalid_values:
        function = rsclass.batch if name == "scheduler" else rsclass.classify
        with pytest.raises(OptionError, match=name.replace("_", ".") + "|centres"):
            function(scene, scene.with_name("map.tif"), **{name: value})
    assert list(scene.parent.iterdir()) == [scene]


def test_path_arguments_reject_other_types(scene):
    calls = [
        lambda: rsclass.predict(scene, 5),
        lambda: rsclass.predict(scene, None),
        lambda: rsclass.classify(scene, None),
        lambda: rsclass.batch(scene, 5),
        lambda: rsclass.relabel(scene, "new.tif", legend=5),
        lambda: rsclass.assess(5, scene),
    ]
    for call in calls:
        with pytest.raises(OptionError, match="expected a path"):
            call()


def test_options_accept_numpy_scalars_and_a_single_band(scene):
    options = {"k": np.int64(2), "scale": np.float32(2), "stack": np.False_}

    assert len(rsclass.fit(scene, bands=3, **options).bands) == 1
    assert len(rsclass.fit(scene, bands=np.array([3, 1]), **options).bands) == 2
