"""--split divides one class, and changes no other pixel."""

import json

import numpy as np
import pytest

import rsclass
from tests.commands import OLINDA, get_error_line, run_command
from tests.rasters import read_band


@pytest.fixture(scope="module", params=[None, 4], ids=["covers", "spectral"])
def source(request, tmp_path_factory):
    output = tmp_path_factory.mktemp("split") / "map.tif"
    return rsclass.classify(OLINDA, output, k=request.param, sample=5000, figure=False)


def test_split_changes_only_one_class(source, tmp_path):
    model, before = source.model, read_band(source.files["map"])
    for name in "first", "second":
        parent = model.legend.classes[1]
        summary = rsclass.classify(
            OLINDA, tmp_path / f"{name}.tif", model=model, split=parent.name.upper(), figure=False
        )
        after, in_parent = read_band(summary.files["map"]), before == parent.value
        assert (after[~in_parent] == before[~in_parent]).all()
        subclasses = [entry for entry in summary.model.legend if entry not in model.legend]
        assert np.unique(after[in_parent]).tolist() == [entry.value for entry in subclasses]
        assert [entry.cover for entry in subclasses] == [parent.cover] * 3
        model, before = rsclass.Model.load(summary.files["model"]), after
    assert (rsclass.predict(OLINDA, model) == after).all()
    merged, expected = (rsclass.predict(OLINDA, m, merge=True) for m in (model, source.model))
    assert (merged == expected).all()


def test_split_by_value_stores_a_validated_model(source, tmp_path):
    output, model_path = tmp_path / "map.tif", tmp_path / "map.model.json"
    options = "--model", source.files["model"], "--split", 1, "-k", 2, "--confidence-map"
    run_command("classify", OLINDA, "-o", output, "--no-figure", *options)
    document = json.loads(model_path.read_text("utf-8"))
    assert (document["format"], len(document["legend"])) == (3, len(source.rows) + 1)
    document["splits"][0]["parents"] = [-1]
    model_path.write_text(json.dumps(document))
    with pytest.raises(rsclass.RsclassError, match="'parents'"):
        rsclass.Model.load(model_path)


def test_split_errors(source, tmp_path):
    arguments = "classify", OLINDA, "-o", tmp_path / "map.tif", "--split", "moon"
    assert "needs --model" in get_error_line(*arguments, status=2)
    message = get_error_line(*arguments, "--model", source.files["model"], status=2)
    assert source.rows[0].entry.name in message
