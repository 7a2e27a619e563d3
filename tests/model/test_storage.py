import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rsclass
from rsclass.errors import ModelError, OptionError, OutputError
from rsclass.model.model import parse_model, serialise_model
from tests.commands import OLINDA, get_error_line

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def model():
    return rsclass.fit(OLINDA, k=3, sample=2000)


def test_model_round_trips_and_save_requires_overwrite(model, tmp_path):
    model.save(tmp_path / "m.json")
    assert serialise_model(rsclass.Model.load(tmp_path / "m.json")) == serialise_model(model)
    with pytest.raises(OutputError, match="already exists"):
        model.save(tmp_path / "m.json")


def test_model_never_replaces_a_raster(model, tmp_path):
    raster = tmp_path / "x.tif"
    raster.write_bytes(OLINDA.read_bytes())

    assert ".json" in get_error_line("fit", OLINDA, "-o", raster, "--overwrite", status=2)
    with pytest.raises(OptionError, match=r"end in \.json"):
        model.save(raster, overwrite=True)
    assert raster.read_bytes() == OLINDA.read_bytes()


@pytest.mark.parametrize(
    "change", [{"far_distance": 1e200}, {"far_distance": -1}, {"centres": [[1e200] * 6] * 3}]
)
def test_out_of_range_numbers_are_rejected(model, change):
    with pytest.raises(ModelError, match="out of range"):
        parse_model(json.dumps(json.loads(serialise_model(model)) | change), "m.json")


def test_later_format_error_requests_upgrade():
    with pytest.raises(ModelError, match="newer rsclass"):
        parse_model('{"format": 99}', "m.json")


@pytest.mark.parametrize(
    "content", [b"", b"\x80\x04pickle", b"[" * 100_000, b"[]", b'{"format": 1}']
)
def test_invalid_content_error_names_the_file(content):
    with pytest.raises(ModelError, match=r"m\.json: not a usable model"):
        parse_model(content, "m.json")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.data())
def test_corrupted_model_is_rejected_or_round_trips(model, data):
    root = node = json.loads(serialise_model(model))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.booleans())):
            break
        node = node[key]
    node[key] = data.draw(JSON_VALUES)
    try:
        loaded = parse_model(json.dumps(root), "m.json")
    except ModelError:
        return
    assert serialise_model(parse_model(serialise_model(loaded), "m.json")) == serialise_model(
        loaded
    )
