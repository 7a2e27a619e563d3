import os

import pytest

from rsclass.errors import OutputError
from rsclass.util.atomic import publish_file, publish_files
from tests.commands import snapshot_directory


def test_outputs_appear_only_after_commit(tmp_path):
    outputs = [tmp_path / "new" / "a.tif", tmp_path / "new" / "a.csv"]
    with publish_files(outputs) as staging:
        for output in outputs:
            (staging / output.name).write_text("done")
        assert not any(output.exists() for output in outputs)
    assert set((tmp_path / "new").iterdir()) == set(outputs)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_failure_leaves_directory_unchanged(tmp_path, failure):
    (tmp_path / "a.tif").write_text("earlier")
    before = snapshot_directory(tmp_path)
    for output in (tmp_path / "a.tif", tmp_path / "new" / "deep" / "a.tif"):
        with (
            pytest.raises((KeyboardInterrupt, OutputError)),
            publish_file(output, overwrite=True) as staged,
        ):
            staged.write_text("half")
            raise failure
    assert snapshot_directory(tmp_path) == before


def test_concurrent_run_with_same_stem_is_rejected(tmp_path):
    with publish_file(tmp_path / "a.tif") as first:
        first.write_text("first")
        with pytest.raises(OutputError, match="another"), publish_file(tmp_path / "a.tiff"):
            pass
    assert (tmp_path / "a.tif").read_text() == "first"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_link_to_input_is_not_replaced(tmp_path, link):
    (tmp_path / "in.tif").write_text("pixels")
    link(tmp_path / "in.tif", tmp_path / "out.tif")
    with (
        pytest.raises(OutputError, match="one of the inputs"),
        publish_file(tmp_path / "out.tif", [tmp_path / "in.tif"], overwrite=True),
    ):
        pass


def test_explicit_staging_directory_is_used_and_left_empty(tmp_path):
    staging_directory = tmp_path / "staging"
    staging_directory.mkdir()
    with publish_files([tmp_path / "a.tif"], staging_directory=staging_directory):
        (staging_directory / "a.tif").write_text("done")
        (staging_directory / "temporary").touch()
    assert (tmp_path / "a.tif").read_text() == "done"
    assert not list(staging_directory.iterdir())
