import json

import numpy as np
import pytest

import rsclass
from rsclass.errors import ModelError
from rsclass.features.context import Context
from rsclass.landcover.covers import Cover
from rsclass.landcover.legend import Legend
from rsclass.model.model import parse_model, serialise_model
from rsclass.model.predict import Labeller
from rsclass.model.supervised import fit_class_model, plan_neighbourhoods
from rsclass.options import FitOptions, RunOptions
from rsclass.sampling.draw import draw_sample
from rsclass.scene import Block
from tests.rasters import write_raster

LEGEND = Legend.from_clusters([Cover.UNKNOWN] * 3, [0] * 3)


def make_scene():
    """Return bands without roles, and classes: smooth land, rough land and a one-pixel river."""
    rng, classes = np.random.default_rng(0), np.ones((120, 120), int)
    classes[:, 60:], classes[30], classes[:, 20] = 2, 3, 3
    pixels = np.array([900, 1200, 2500])[:, None, None] + 10 * np.arange(120)[:, None]
    pixels = pixels * rng.lognormal(0, np.where(classes == 2, 0.2, 0.03))
    pixels[:, classes == 3] = rng.normal(200, 10, (3, (classes == 3).sum()))
    return pixels.astype("uint16"), classes


def fit_to_classes(path, classes, certainty=1.0):
    scene = rsclass.open_scene(path)
    neighbourhoods = plan_neighbourhoods(FitOptions())
    sample = draw_sample([scene], 10_000, 0, RunOptions(), None, neighbourhoods).sample
    _, rows, cols = sample.positions.T
    is_class = np.arange(1, 4)[:, None] == classes[rows, cols]
    return fit_class_model(sample, np.where(is_class, certainty, (1 - certainty) / 2), LEGEND, 3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("scene") / "scene.tif", make_scene()[0])


@pytest.fixture(scope="module")
def model(path):
    return fit_to_classes(path, make_scene()[1], certainty=0.8)


def test_model_separates_textures_and_retains_a_narrow_river(path, model):
    labels, classes = rsclass.predict(path, model).values, make_scene()[1]
    assert min((labels[classes == value] == value).mean() for value in (1, 2, 3)) > 0.93


def test_confidence_is_the_expected_probability_of_the_class(path, model):
    scene = rsclass.open_scene(path)
    block = scene.read(scene.grid.get_window(0, 0, 120, 120))
    labelled = Labeller(model, scene.bands, scene.dtype, 30).label_block(block, 0, ["confidence"])
    is_correct, confidence = labelled.classes == make_scene()[1], labelled.layers["confidence"]
    assert confidence.mean() == pytest.approx(np.where(is_correct, 0.8, 0.1).mean(), abs=0.01)
    assert confidence[is_correct].mean() > confidence[~is_correct].mean()


def test_loose_pixels_have_no_context(tmp_path):
    pixels, classes = make_scene()
    order = np.random.default_rng(0).permutation(classes.size).reshape(classes.shape)
    path = write_raster(tmp_path / "loose.tif", pixels.reshape(3, -1)[:, order])
    model = fit_to_classes(path, classes.ravel()[order])
    assert model.projection.context.channel_count == 0
    assert ((rsclass.predict(path, model).values == 3) == (classes.ravel()[order] == 3)).all()


def test_context_ignores_invalid_pixels():
    values, status = np.full((1, 9, 9), 50, np.float32), np.zeros((9, 9), np.uint8)
    values[0, 3:6, 5], status[3:6, 5] = (np.nan, 1e30, 0), 3
    rows, cols = np.nonzero(status == 0)
    context = Context((0,), (0,), None, 2).gather(Block(values, status), rows, cols, 2)
    assert np.allclose(context, [50, 0])


def test_context_radius_is_defined_in_metres():
    context = Context((0,), (0,), 60.0, 6)
    assert [context.compute_radius(size) for size in (0.5, 10, 20, 500, None)] == [12, 6, 3, 1, 6]


def test_format_2_round_trips(path, model):
    text = serialise_model(model)
    loaded = parse_model(text, "m.json")
    assert json.loads(text)["format"] == 2 and serialise_model(loaded) == text
    assert rsclass.predict(path, loaded).equals(rsclass.predict(path, model))


@pytest.mark.parametrize(
    ("key", "value"),
    [("mean_bands", [0, 1, 3]), ("texture_bands", [-1]), ("radius_pixels", 99), ("radius_m", 0)],
)
def test_invalid_context_is_rejected(model, key, value):
    document = json.loads(serialise_model(model))
    document["projection"]["context"][key] = value
    with pytest.raises(ModelError, match=key):
        parse_model(json.dumps(document), "m.json")
