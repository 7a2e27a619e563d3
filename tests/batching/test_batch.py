import json
import os
import sys

import numpy as np
import pytest
import rasterio

import rsclass
from rsclass.scene.raster import RasterScene
from tests.batches import (
    FOREST,
    WATER,
    make_uniform_pixels,
    read_csv_rows,
    sum_legend_column,
    write_noise_tiles,
    write_olinda_tiles,
    write_tile,
)
from tests.commands import OLINDA, get_error_line, read_legend_rows, run_command, snapshot_directory
from tests.rasters import make_noise, read_band, write_raster


def run_batch(*arguments, status=0):
    return run_command("batch", *arguments, "--no-figure", status=status)


def list_map_names(directory):
    return sorted(path.name for path in directory.glob("*.tif"))


@pytest.mark.parametrize("k", [None, 12])
def test_sixteen_tiles_match_labels_and_areas_of_full_scene(tmp_path, k):
    output_directory, full_map = tmp_path / "out", tmp_path / "full.tif"
    rsclass.batch(write_olinda_tiles(tmp_path / "tiles"), output_directory, k=k, figure=False)
    rsclass.classify(OLINDA, full_map, model=output_directory / "model.json", figure=False)

    with (
        rasterio.open(output_directory / "mosaic.vrt") as mosaic,
        rasterio.open(full_map) as expected,
    ):
        assert (mosaic.read() == expected.read()).all()
        assert mosaic.crs == expected.crs and mosaic.transform.almost_equals(expected.transform)
        assert mosaic.colormap(1)[3] == expected.colormap(1)[3]
    summary = read_csv_rows(output_directory / "summary.csv")
    assert len(summary) == 16 * len(read_legend_rows(full_map))
    for batch_row, expected in zip(
        read_csv_rows(output_directory / "legend.csv"), read_legend_rows(full_map), strict=True
    ):
        assert batch_row.keys() == expected.keys()
        assert (batch_row["name"], batch_row["pixels"]) == (expected["name"], expected["pixels"])
        tile_area_sum = sum(
            float(row["area_ha"]) for row in summary if row["value"] == batch_row["value"]
        )
        assert tile_area_sum == pytest.approx(float(expected["area_ha"]), abs=0.01)
        for column in ("area_ha", "mean_nir"):
            assert float(batch_row[column]) == pytest.approx(float(expected[column]), rel=1e-6)


def test_batch_model_equals_fit_model(tmp_path):
    tiles = write_olinda_tiles(tmp_path / "tiles", 2)
    for options in ({}, {"sample": "all"}):
        batch_model = rsclass.batch(
            tiles, tmp_path / "out", figure=False, overwrite=True, **options
        ).model
        assert (batch_model.centres == rsclass.fit(tiles, **options).centres).all()


@pytest.mark.parametrize("sample", [100_000, "all"])
def test_tiles_decoded_for_fit_are_not_decoded_again(tmp_path, monkeypatch, sample):
    for i in range(2):
        write_tile(tmp_path / f"in/{i}.tif", make_noise(seed=i), col=300 * i, compress="deflate")
    reads, read = [], RasterScene.read
    monkeypatch.setattr(RasterScene, "read", lambda s, w: reads.append((s.name, w)) or read(s, w))

    summary = rsclass.batch(tmp_path / "in", tmp_path / "out", k=3, sample=sample, figure=False)

    assert len(reads) == len(set(reads)) > 0
    expected = rsclass.predict(tmp_path / "in/1.tif", summary.model)
    assert (read_band(tmp_path / "out/1.tif") == expected).all()


def test_reordered_and_empty_bands_use_one_model(tmp_path):
    pixels, names = make_noise(5, 40, 40), ["blue", "green", "red", "nir", "swir1"]
    pixels[4] = 0
    write_tile(tmp_path / "in/a.tif", pixels, names=names, nodata=0)
    write_tile(tmp_path / "in/b.tif", pixels[::-1], names=names[::-1], nodata=0, col=40)

    summary = rsclass.batch(tmp_path / "in", tmp_path / "out", k=3, figure=False)

    assert [band.name for band in summary.model.bands] == names[:4]
    a, b = (read_band(tmp_path / f"out/{name}.tif") for name in "ab")
    assert a.all() and (a == b).all()


def test_classes_are_consistent_across_tiles_and_empty_tile_succeeds(tmp_path):
    write_tile(
        tmp_path / "in/a.tif",
        np.dstack([make_uniform_pixels(WATER, 10, 5), make_uniform_pixels(FOREST, 10, 5)]),
    )
    write_tile(tmp_path / "in/b.tif", make_uniform_pixels(FOREST), col=10)
    write_tile(tmp_path / "in/c.tif", make_uniform_pixels((0, 0, 0, 0)), col=20, nodata=0)
    output_directory = tmp_path / "out"

    result = json.loads(
        run_command("batch", tmp_path / "in", "-o", output_directory, "-k", 2, "--json").stdout
    )

    a, b, c = (read_band(output_directory / f"{name}.tif") for name in "abc")
    assert a[0, 0] != a[0, 9] and (b == a[0, 9]).all() and not c.any()
    assert {row["value"]: row["pixels"] for row in result["classes"]} == {a[0, 0]: 50, b[0, 0]: 150}
    colours = [
        [row["color"] for row in read_legend_rows(output_directory / f"{name}.tif")]
        for name in "ab"
    ]
    assert colours[0] == colours[1]
    assert (result["scenes"], result["failed"]) == (3, [])
    assert (output_directory / "overview.png").exists() and (output_directory / "a.png").exists()


def test_failed_scenes_are_listed_and_others_are_mapped(tmp_path):
    tiles, output_directory = write_noise_tiles(tmp_path / "in", 4, side=400), tmp_path / "out"
    corrupt = write_tile(tiles / "corrupt.tif", make_noise(), compress="deflate")
    corrupt.write_bytes(corrupt.read_bytes()[: corrupt.stat().st_size // 2])
    (tiles / "invalid.tif").write_text("not imagery")
    write_tile(tiles / "a_three.tif", make_noise(3))
    write_tile(tiles / "bright.tif", make_noise() * 500)

    result = run_batch(tiles, tmp_path / "absent.tif", "-o", output_directory, status=1)

    assert list_map_names(output_directory) == ["t0.tif", "t1.tif", "t2.tif", "t3.tif"]
    causes = {
        row["scene"].rsplit("/")[-1]: row["cause"]
        for row in read_csv_rows(output_directory / "failed.csv")
    }
    assert "damaged" in causes["corrupt.tif"] and "cannot be opened" in causes["invalid.tif"]
    assert "4 bands" in causes["a_three.tif"] and "--scale" in causes["bright.tif"]
    assert "no such file" in causes["absent.tif"]
    assert result.stderr.count("Failed: ") == 5 and "5 of 9 scenes failed" in result.stderr
    assert not list(output_directory.glob("corrupt*"))

    run_batch(tiles / "t*.tif", "-o", output_directory)
    assert not (output_directory / "failed.csv").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems reject such a name")
def test_non_utf8_file_name_fails_only_its_scene(tmp_path):
    tiles = write_noise_tiles(tmp_path / "in", 2)
    (tiles / "t1.tif").rename(tiles / os.fsdecode(b"for\xeat.tif"))

    summary = rsclass.batch(tiles, tmp_path / "out", k=2, figure=False)

    assert summary.scenes == len(read_csv_rows(tmp_path / "out/failed.csv")) == 1


def test_tiles_outside_bounds_are_skipped(tmp_path):
    tiles, output_directory = write_noise_tiles(tmp_path / "in", 4), tmp_path / "out"

    result = run_batch(
        tiles, "-o", output_directory, "--bounds", 500_300, 4_999_700, 500_600, 5_000_000
    )

    assert (
        list_map_names(output_directory) == ["t0.tif", "t1.tif"]
        and sum_legend_column(output_directory, "pixels") == 100
    )
    assert "Skipped 2 scenes" in result.stderr
    assert "no pixel lies" in get_error_line(
        "batch", tiles, "-o", tmp_path / "no", "--bounds", 0, 0, 9, 9
    )


def test_mixed_units_fail_only_minority_scenes(tmp_path):
    roles = ["green", "red", "nir", "swir1"]
    for i, units in enumerate([None, None, None, "surface", "surface", "top"]):
        pixels = make_noise(3, 4, 4) * 500 if units is None else make_noise(4, 60, 60)
        tile = write_tile(tmp_path / f"in/{i}.tif", pixels, 60 * i, names=roles[-len(pixels) :])
        with rasterio.open(tile, "r+") as raster:
            raster.units = [units or ""] * len(pixels)

    summary = rsclass.batch(tmp_path / "in", tmp_path / "out", k=2, figure=False)

    assert list_map_names(summary.folder) == ["3.tif", "4.tif"] and len(summary.failures) == 4


def test_batch_without_usable_scene_reports_cause_and_writes_nothing(tmp_path):
    corrupt = write_tile(tmp_path / "corrupt.tif", make_noise(), compress="deflate")
    corrupt.write_bytes(corrupt.read_bytes()[: corrupt.stat().st_size // 2])

    assert "damaged" in get_error_line("batch", corrupt, "-o", tmp_path / "out")
    assert "no such file" in get_error_line(
        "batch", tmp_path / "absent.tif", "-o", tmp_path / "out"
    )
    assert "is a file" in get_error_line("batch", corrupt, "-o", corrupt)
    assert not (tmp_path / "out").exists()


def test_scenes_far_from_explicit_model_are_reported(tmp_path):
    rsclass.fit(write_tile(tmp_path / "typical.tif", make_noise()), k=3).save(tmp_path / "m.json")
    write_tile(tmp_path / "outlier.tif", make_noise() * 5)

    result = run_batch(tmp_path / "*.tif", "-o", tmp_path / "out", "--model", tmp_path / "m.json")

    assert "Over 10% of the pixels of 1 scene are unlike" in result.stderr
    far_fractions = {
        row["scene"]: float(row["far_share"]) for row in read_csv_rows(tmp_path / "out/summary.csv")
    }
    assert far_fractions["outlier"] > 0.9 and far_fractions["typical"] < 0.02


def test_duplicate_and_reserved_names_do_not_collide(tmp_path):
    inputs = [
        "2023/a",
        "2024/a",
        "x/Tile",
        "x/tile",
        "x/model",
        "x/overview",
        "x/b",
        "x/b.distance",
    ]
    for i, name in enumerate(inputs):
        write_tile(tmp_path / "in" / f"{name}.tif", make_noise(4, 8, 8 + i), col=20 * i)

    run_batch(tmp_path / "in", "-o", tmp_path / "out", "--distance-map", "-k", 2)

    names = {row["source"]: row["scene"] for row in read_csv_rows(tmp_path / "out/summary.csv")}
    names = [names[f"../in/{name}.tif"] for name in inputs]
    assert names == [
        *("2023_a", "2024_a", "x_Tile", "x_tile_2"),
        *("model_map", "overview_map", "b", "b_distance"),
    ]
    widths = [read_band(tmp_path / "out" / f"{name}.tif").shape[1] for name in names]
    assert widths == list(range(8, 16))


@pytest.mark.parametrize("output", [".", "maps"])
def test_generated_files_are_excluded_from_inputs(tmp_path, output):
    tiles = write_noise_tiles(tmp_path / "in", 2)
    before = snapshot_directory(tiles)
    options = "-o", tiles / output, "-k", 2, "--distance-map", "--json"

    run_command("batch", tiles, *options)
    resumed = json.loads(run_command("batch", tiles, *options).stdout)
    shell_expanded = json.loads(
        run_command("batch", *tiles.glob("*"), *options, "--overwrite").stdout
    )
    other_output = json.loads(run_batch(tiles, "-o", tmp_path / "other", "--json").stdout)

    assert (resumed["scenes"], resumed["skipped"]) == (2, 2)
    assert shell_expanded["scenes"] == other_output["scenes"] == 2
    assert before.items() <= snapshot_directory(tiles).items()


@pytest.mark.parametrize("output", [".", "maps"])
def test_fit_excludes_same_generated_files_as_batch(tmp_path, output):
    tiles, auto_k_flags = (
        write_noise_tiles(tmp_path / "in", 2),
        ("-k", "auto", "--param", "k_max=3"),
    )
    run_command("batch", tiles, "-o", tiles / output, "--distance-map", *auto_k_flags)
    run_command(
        "classify", tiles / "t0.tif", "-o", tiles / "one.tif", "--distance-map", *auto_k_flags
    )
    run_command("fit", tiles / "t0.tif", "-o", tiles / "m.json", *auto_k_flags)

    for inputs in (tiles, tiles / "*", list(tiles.glob("*"))):
        assert rsclass.fit(inputs, k=2).fit_metadata["scenes"] == 2
    assert rsclass.batch(tiles, tmp_path / "other", k=2, figure=False).failures == ()
    mosaic = tiles / output / "mosaic.vrt"
    assert "rsclass wrote it" in get_error_line("batch", mosaic, "-o", tmp_path / "none")


def test_existing_user_files_are_preserved(tmp_path):
    tiles, output_directory = write_noise_tiles(tmp_path / "in", 2), tmp_path / "out"
    expected = write_tile(output_directory / "t0.tif", make_noise()).read_bytes()
    (output_directory / "summary.csv").write_text("user content")
    assert "summary.csv already exists" in get_error_line("batch", tiles, "-o", output_directory)
    (output_directory / "summary.csv").unlink()
    rsclass.classify(tiles / "t1.tif", output_directory / "t1.tif", figure=False)
    assert "t1.tif already exists" in get_error_line("batch", tiles, "-o", output_directory)

    run_batch(tiles, "-o", output_directory, "--overwrite")

    assert list_map_names(output_directory) == ["t0.tif", "t0_map.tif", "t1.tif"]
    assert (output_directory / "t0.tif").read_bytes() == expected


def test_scenes_without_crs_are_counted_in_pixels(tmp_path):
    for name in "ab":
        write_raster(tmp_path / f"{name}.tif", make_noise(4, 20, 30), crs=None, transform=None)

    result = run_command("batch", tmp_path / "*.tif", "-o", tmp_path / "out", "-k", 2)

    assert "hectares are left blank" in result.stderr
    assert sum_legend_column(tmp_path / "out", "pixels") == 1200
    assert (tmp_path / "out/overview.png").exists() and not list(tmp_path.glob("out/*.vrt"))


def test_scene_name_is_escaped_in_tables_and_mosaic(tmp_path):
    write_tile(tmp_path / "=in" / "Río & 地图.tif", make_noise(4, 8, 8))

    run_batch(tmp_path / "=in", "-o", tmp_path, "-k", 2)

    assert read_csv_rows(tmp_path / "summary.csv")[0]["source"].startswith("'=in/")
    assert read_band(tmp_path / "mosaic.vrt").all()


def test_undersized_area_is_summed_and_restored_on_resume(tmp_path):
    for i in range(2):
        pixels = np.dstack(
            [
                make_uniform_pixels(WATER),
                make_uniform_pixels(FOREST),
                make_uniform_pixels((0, 0, 0, 0), 10, 30),
            ]
        )
        pixels[:, 0, -1 - i :] = np.array(FOREST)[:, None]  # an island
        write_tile(tmp_path / f"in/{i}.tif", pixels, col=50 * i)
    command = tmp_path / "in", "-o", tmp_path / "out", "-k", 2, "--min-area", 1

    assert "0.27 ha (0.74% of the map) is left in patches under 1 ha" in run_batch(*command).stdout
    cleanup = json.loads(run_batch(*command, "--json").stdout)["cleanup"]
    assert cleanup["undersized"] == {"pixels": 3, "area_ha": pytest.approx(0.27, rel=0.01)}


def test_batch_applies_every_mask(tmp_path):
    scene, diagonal = (
        write_raster(tmp_path / "a.tif", make_noise(2, 8, 8)),
        np.eye(8, dtype="uint8"),
    )
    first = write_raster(tmp_path / "first.tif", diagonal)
    second = write_raster(tmp_path / "second.tif", diagonal[::-1])
    run_command("batch", scene, "-o", tmp_path / "out", "-k", 2, "--mask", first, "--mask", second)
    assert np.array_equal(read_band(tmp_path / "out" / "a.tif") == 0, diagonal | diagonal[::-1])
