import json
import os
import shutil
from dataclasses import fields

import pytest
import rasterio

import rsclass
from rsclass.batching.settings import _serialise_options
from rsclass.errors import OutputError, SceneError
from rsclass.options import FitOptions, Options, ReadOptions, WriteOptions
from rsclass.util.atomic import lock_output
from tests.batches import (
    make_uniform_pixels,
    read_output_files,
    sum_legend_column,
    write_noise_tiles,
    write_tile,
)
from tests.commands import OLINDA, get_error_line, snapshot_directory
from tests.rasters import make_noise, read_band


@pytest.fixture
def tiles(tmp_path):
    return write_noise_tiles(tmp_path / "in", 3)


def run_batch(tiles, **options):
    return rsclass.batch(tiles, tiles.parent / "out", **{"k": 3, "figure": False} | options)


def test_resume_reuses_model_and_reprocesses_only_changed_scenes(tiles):
    output_directory = run_batch(tiles).folder
    model, written = (
        (output_directory / "model.json").read_bytes(),
        (output_directory / "t0.tif").stat().st_mtime_ns,
    )
    write_tile(tiles / "t1.tif", make_noise(4, 20, 16), col=16)
    write_tile(tiles / "more/t0.tif", make_noise(4, 16, 16), col=64)
    (output_directory / "t2.qml").unlink()

    summary = run_batch(tiles, jobs=1, tile_size=64)

    assert (summary.scenes, summary.skipped) == (4, 1)
    assert (output_directory / "model.json").read_bytes() == model
    assert (output_directory / "t0.tif").stat().st_mtime_ns == written
    assert read_band(output_directory / "t1.tif").shape == (20, 16)
    assert (output_directory / "t2.qml").exists() and (output_directory / "more_t0.tif").exists()
    assert sum_legend_column(output_directory, "pixels") == 3 * 256 + 320


def test_resume_after_move_and_from_other_working_directory(tmp_path, monkeypatch):
    run_batch(write_noise_tiles(tmp_path / "old/in", 2))
    os.rename(tmp_path / "old", tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new/out")

    assert rsclass.batch("../in", ".", k=3, figure=False).skipped == 2


def test_changed_options_are_rejected_without_overwrite(tiles):
    output_directory = run_batch(tiles).folder
    before = snapshot_directory(output_directory)

    assert "-k was 3, and is now 4" in get_error_line(
        "batch", tiles, "-o", output_directory, "-k", 4
    )
    assert "--bands was the default" in get_error_line(
        "batch", tiles, "-o", output_directory, "-k", 3, "-b", "1,2"
    )
    with pytest.raises(OutputError, match="another model"):
        run_batch(tiles, k=None, model=rsclass.fit(tiles, k=2))
    with pytest.raises(SceneError, match="uses 6 bands"):
        run_batch(tiles, k=None, model=rsclass.fit(OLINDA, k=2), overwrite=True)
    assert snapshot_directory(output_directory) == before

    assert run_batch(tiles, k=None, model=output_directory / "model.json").skipped == 3
    assert run_batch(tiles, k=4, overwrite=True).skipped == 0
    assert read_band(output_directory / "t0.tif").max() == 4
    assert run_batch(tiles, k=4).skipped == 3


def test_orphaned_maps_are_preserved_but_not_counted(tiles, caplog):
    output_directory = run_batch(tiles).folder

    summary = rsclass.batch(tiles / "t0.tif", output_directory, k=4, figure=False, overwrite=True)

    assert summary.mapped.pixels == 256 and (output_directory / "t1.tif").exists()
    assert "2 earlier maps" in caplog.text
    assert run_batch(tiles, k=4).skipped == 1


def test_reassigned_name_is_not_reused_by_original_scene(tiles):
    output_directory = run_batch(tiles).folder
    other = write_tile(tiles.parent / "other/t0.tif", make_noise(4, 8, 8), col=99)
    rsclass.batch(other, output_directory, k=3, figure=False, overwrite=True)

    rsclass.batch([tiles, other], output_directory, k=3, figure=False)

    assert read_band(output_directory / "t0.tif").shape == (8, 8)
    assert read_band(output_directory / "in_t0.tif").shape == (16, 16)


@pytest.mark.parametrize("name", ["legend.csv", "model.json", "summary.csv", "mosaic.vrt"])
def test_edited_batch_file_is_not_overwritten(tiles, name):
    output_directory = run_batch(tiles).folder
    edited = (output_directory / name).read_bytes().replace(b"Class 1", b"Marsh")
    (output_directory / name).write_bytes(edited)

    assert name in get_error_line("batch", tiles, "-o", output_directory, "-k", 3)
    assert (output_directory / name).read_bytes() == edited


@pytest.mark.parametrize("name", ["t1.legend.csv", "t1.qml", "t1.png", "t1.html", "t1.tif"])
def test_reprocessing_does_not_overwrite_edited_file(tiles, name):
    output_directory = run_batch(tiles, figure=True).folder
    with (output_directory / name).open("ab") as file:
        file.write(b"user content")
    assert run_batch(tiles).skipped == 3
    write_tile(tiles / "t1.tif", make_noise(4, 20, 16), col=16)
    before = read_output_files(output_directory)

    with pytest.raises(OutputError, match=f"{name} is not as the batch wrote it"):
        run_batch(tiles, report=name.endswith("html"))

    assert read_output_files(output_directory) == before
    (output_directory / name).unlink()
    assert run_batch(tiles).skipped == 2


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-20], lambda b: b[:-60] + b"\xff" * 60]
)
def test_corrupt_map_is_regenerated(tiles, damage):
    output_directory = run_batch(tiles, figure=True).folder
    expected = read_output_files(output_directory)
    (output_directory / "t1.tif").write_bytes(damage(expected["t1.tif"]))

    assert run_batch(tiles, figure=True).skipped == 2
    assert read_output_files(output_directory) == expected


def test_map_with_added_overviews_is_reused(tiles):
    output_directory = run_batch(tiles).folder
    with rasterio.open(output_directory / "t1.tif", "r+") as raster:
        raster.build_overviews([2])

    assert run_batch(tiles).skipped == 3


@pytest.mark.parametrize("overwrite", [False, True])
def test_existing_map_of_failed_scene_is_reported(tiles, caplog, overwrite):
    run_batch(tiles)
    (tiles / "t1.tif").write_text("not imagery")

    assert len(run_batch(tiles, overwrite=overwrite).failures) == 1
    assert (
        "1 earlier map of scenes that failed or are not inputs of this run: t1.tif" in caplog.text
    )


def test_explicit_defaults_do_not_count_as_changed_options(tiles):
    run_batch(tiles, k=12, bands=[1, 2], params={"max_iter": 5})
    defaults = {"k": 12, "algorithm": "Lloyd", "init": "kmeans++", "metric": "euclidean"}

    assert (
        run_batch(tiles, bands="1,2", params={"max-iter": "5", "tol": 1e-4}, **defaults).skipped
        == 3
    )
    with pytest.raises(OutputError, match="`metric` was the default, and is now cosine"):
        run_batch(tiles, k=12, bands="1,2", params={"max_iter": 5}, metric="cosine")


def test_settings_include_every_option_that_affects_a_map():
    groups = ReadOptions, FitOptions, WriteOptions
    names = {option.name for group in groups for option in fields(group)}
    names -= {"overwrite", "figure", "report", "title"}  # select the output files
    names -= {"dates", "catalog", "collection", "max_cloud"}  # select the scenes
    names -= {"split", "composite"}  # not options of batch

    assert set(_serialise_options(Options())) == names


class SimulatedKill(BaseException):
    pass


def test_resume_after_interrupt_at_any_rename_gives_same_files(tmp_path, monkeypatch):
    tiles = write_noise_tiles(tmp_path / "in", 2)
    expected, replace = read_output_files(run_batch(tiles).folder), os.replace
    for rename_limit in range(100):
        shutil.rmtree(tmp_path / "out")
        remaining = iter(range(rename_limit))

        def replace_until_killed(*paths, remaining=remaining):
            if next(remaining, None) is None:
                raise SimulatedKill
            replace(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace_until_killed)
            try:
                run_batch(tiles)
                break
            except SimulatedKill:
                pass
        assert read_output_files(run_batch(tiles).folder) == expected
    assert 15 < rename_limit < 99


def test_edit_is_detected_for_scene_without_record(tiles):
    def interrupt_labelling(stage, completed, total):
        if stage == "Labelling" and completed:
            raise SimulatedKill

    with pytest.raises(SimulatedKill):
        run_batch(tiles, progress=interrupt_labelling, jobs=1)
    legend = tiles.parent / "out/t0.legend.csv"
    journal = tiles.parent / "out/.rsclass/scenes.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(line for line in lines if b"pixels" not in line))
    written = legend.read_bytes()

    legend.write_text("user content")
    with pytest.raises(OutputError, match="not as the batch wrote it"):
        run_batch(tiles)
    legend.write_bytes(written)
    write_tile(tiles / "t0.tif", make_noise(4, 20, 16))
    assert run_batch(tiles).scenes == 3


def test_resume_reprocesses_only_scene_with_truncated_record(tiles):
    output_directory = run_batch(tiles).folder
    expected, journal = (
        read_output_files(output_directory),
        output_directory / ".rsclass/scenes.jsonl",
    )
    lines = journal.read_bytes().splitlines(keepends=True)
    lines.sort(key=lambda line: b"pixels" in line)  # so that a record is last
    journal.write_bytes(b"".join(lines)[:-40])

    assert run_batch(tiles).skipped == 2
    assert run_batch(tiles).skipped == 3
    assert read_output_files(output_directory) == expected


def test_manifest_is_format_1_and_newer_format_is_rejected(tiles):
    output_directory = run_batch(tiles).folder
    manifest = json.loads((output_directory / ".rsclass/batch.json").read_text())
    lines = list(
        map(json.loads, (output_directory / ".rsclass/scenes.jsonl").read_text().splitlines())
    )

    assert (manifest["format"], manifest["settings"]) == (1, {"model": "fitted", "k": 3})
    assert lines[0] == {
        "format": 1,
        "scene": "../in/t0.tif",
        "name": "t0",
        "batch": lines[3]["batch"],
    }
    assert list(lines[-1]) == ["format", "name", "digests"]
    assert list(lines[3]) == [
        *("format", "scene", "name", "batch", "stamp", "date", "shape", "crs", "transform"),
        *("pixels", "hectares", "means", "cloud_pixels", "far_share", "undersized"),
    ]
    (output_directory / ".rsclass/batch.json").write_text(json.dumps(manifest | {"format": 3}))
    assert "needs a newer rsclass" in get_error_line(
        "batch", tiles, "-o", output_directory, "--overwrite"
    )


def test_concurrent_runs_cannot_use_one_output_directory(tiles):
    output_directory = run_batch(tiles).folder
    with lock_output(output_directory, output_directory / ".rsclass/lock"):
        assert "another rsclass run" in get_error_line(
            "batch", tiles, "-o", output_directory, "-k", 3
        )


def test_change_to_any_mask_invalidates_maps(tiles):
    masks = [
        write_tile(tiles.parent / f"m{i}.tif", make_uniform_pixels([1], 1, 48), row=i)
        for i in range(2)
    ]

    assert run_batch(tiles, mask=masks).mapped.pixels == 14 * 48
    assert run_batch(tiles, mask=masks).skipped == 3
    write_tile(masks[1], make_uniform_pixels([1], 2, 48), row=1)
    assert run_batch(tiles, mask=masks).mapped.pixels == 13 * 48


def test_map_with_edited_pixels_is_neither_reused_nor_overwritten(tiles):
    output_directory = run_batch(tiles).folder
    with rasterio.open(output_directory / "t1.tif", "r+") as edited:
        edited.build_overviews([2])
    assert run_batch(tiles).skipped == 3
    with rasterio.open(output_directory / "t1.tif", "r+") as edited:
        edited.write(edited.read().clip(max=2))
    before = read_output_files(output_directory)
    with pytest.raises(OutputError, match=r"t1\.tif is not as the batch wrote it"):
        run_batch(tiles)
    assert read_output_files(output_directory) == before
