import errno
import pickle

import numpy as np
import pytest
from rasterio._err import CPLE_OutOfMemoryError

import rsclass
from rsclass.errors import SceneError
from rsclass.util.keywords import replace_flags
from tests.commands import get_error_line
from tests.rasters import make_noise, write_raster


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("--min-area is -1; expected", "`min_area` is -1; expected"),
        ("Pass --overwrite to replace it.", "Pass `overwrite=True` to replace it."),
        ("Pass --no-figure.", "Pass `figure=False`."),
        ("as in --offset -0.1.", "as in `offset=-0.1`."),
        ("Use -k auto or --sample all, which", "Use `k='auto'` or `sample='all'`, which"),
        ("--bands 4-1 is descending", "`bands` 4-1 is descending"),
        ("Raise --param t2.", "Raise `params['t2']`."),
        ("a--b.tif, x --old.tif, '--y' or `rsclass info --json`, gdal_translate -b", None),
    ],
)
def test_flags_are_replaced_with_keywords(message, expected):
    assert replace_flags(message, {"overwrite"}) == (expected or message)


def test_python_errors_name_keywords_and_command_line_errors_name_flags(tmp_path):
    source, output = write_raster(tmp_path / "a.tif", make_noise(rows=20)), tmp_path / "m.tif"

    with pytest.raises(rsclass.RsclassError, match=r"^`min_area` is -1"):
        rsclass.classify(source, output, min_area=-1)
    with pytest.raises(ValueError, match=r"^`n_init` is 0"):
        rsclass.KMeans(2, n_init=0).fit(np.eye(3))
    assert "--min-area" in get_error_line(
        "classify", source, "-o", output, "--min-area=-1", status=2
    )


def test_warnings_and_methods_name_keywords(tmp_path, caplog):
    model = rsclass.fit(make_noise(rows=20, bands=2), k=2)
    (tmp_path / "m.json").touch()

    assert "`band_names`" in caplog.text
    with pytest.raises(rsclass.RsclassError, match="`overwrite=True`"):
        model.save(tmp_path / "m.json")


def test_public_function_can_be_pickled():
    assert pickle.loads(pickle.dumps(rsclass.classify)) is rsclass.classify


def test_band_count_mismatch_reports_both_counts():
    model = rsclass.fit(make_noise(rows=30, cols=30), k=2)

    with pytest.raises(rsclass.RsclassError, match=r"uses 4 bands .* has 3 \([^)]*\)\. Fit"):
        rsclass.predict(make_noise(3, 30, 30), model)


@pytest.mark.parametrize(
    "cause",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        CPLE_OutOfMemoryError(3, 2, "cannot allocate 1000 bytes"),
        RuntimeError("can't start new thread"),
    ],
)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_failed_allocation_is_reported_as_out_of_memory(tmp_path, monkeypatch, cause, is_wrapped):
    def raise_error(*args, **kwargs):
        if is_wrapped:
            raise SceneError("a.tif: cannot be read") from cause
        raise cause

    monkeypatch.setattr("rsclass.pipeline.classify.fit_model", raise_error)
    source, output = write_raster(tmp_path / "a.tif", make_noise(rows=20)), tmp_path / "m.tif"

    assert get_error_line("classify", source, "-o", output).startswith("Error: Out of memory.")
    with pytest.raises(MemoryError, match="Out of memory"):
        rsclass.classify(source, output)
