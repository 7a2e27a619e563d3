import json
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio

from rsclass.landcover.covers import Cover
from tests.class_maps import (
    SPECIAL_CHARACTER_NAMES,
    create_three_class_map,
    edit_legend,
    read_legend_column,
)
from tests.commands import OLINDA, get_error_line, read_legend_rows, run_command, snapshot_directory
from tests.rasters import read_band, write_raster


@pytest.fixture
def source_map(tmp_path):
    return create_three_class_map(tmp_path)


@pytest.fixture
def output_map(tmp_path):
    return tmp_path / "relabelled.tif"


def run_relabel(source_map, output_map, *options):
    result = run_command("relabel", source_map, "-o", output_map, "--json", "--overwrite", *options)
    return json.loads(result.stdout) | {"stderr": result.stderr}


def write_csv(directory, text, encoding="utf-8"):
    (directory / "input.csv").write_bytes(text.encode(encoding))
    return directory / "input.csv"


def write_reference_points(directory, *rows_and_names):
    lines = [f"500015,{5_000_000 - 15 - 30 * row},{name}" for row, name in rows_and_names]
    return write_csv(directory, "\n".join(["x,y,type", *lines]))


def test_rows_of_one_name_merge_in_any_order(source_map, output_map, tmp_path):
    legend = write_csv(tmp_path, "value,name\n3,forest \n1,Forest\n2,Lake\n")
    result = run_relabel(source_map, output_map, "--legend", legend)
    classes = [
        (c["name"].lower(), c["pixels"], c["area_ha"], c["cover"]) for c in result["classes"]
    ]
    assert classes == [("forest", 40, 3.6, "trees"), ("lake", 20, 1.8, "water")]
    assert read_legend_column(output_map, "mean_band1") == ["70.0", "20.0"]
    assert read_band(output_map)[:, 0].tolist() == [1, 2, 2, 1, 1, 1]
    assert not result["automatic_names"] and read_legend_column(output_map, "confidence") == [
        "1.0",
        "1.0",
    ]
    assert output_map.with_suffix(".png").exists()


def test_the_new_model_gives_the_corrected_classes(source_map, output_map, tmp_path):
    run_relabel(
        source_map, output_map, "--legend", edit_legend(source_map, name={1: "Dark", 2: "Dark"})
    )
    model, reclassified_map = (
        output_map.with_suffix(".model.json"),
        tmp_path / "reclassified_map.tif",
    )
    run_command("classify", tmp_path / "scene.tif", "-o", reclassified_map, "--model", model)
    assert np.array_equal(read_band(reclassified_map), read_band(output_map)) and read_legend_rows(
        reclassified_map
    ) == read_legend_rows(output_map)


def test_legend_edited_in_place_does_not_change_statistics(tmp_path, output_map):
    mask = write_raster(tmp_path / "mask.tif", np.eye(6, 10, dtype="uint8"))
    source_map = create_three_class_map(tmp_path, "--mask", mask)
    (tmp_path / "scene.tif").unlink()
    invalid_cells = {"area_ha": {1: "7"}, "mean_band1": {1: "oops"}}
    legend = edit_legend(
        source_map, source_map.with_suffix(".legend.csv"), name={1: "Mud"}, **invalid_cells
    )
    run_relabel(source_map, output_map, "--legend", legend)
    result = run_relabel(output_map, tmp_path / "third.tif", "--majority", 3)
    assert result["ground"]["masked"] == {"pixels": 6, "area_ha": 0.54}
    assert (result["classes"][0]["name"], result["classes"][0]["mean_band1"]) == ("Mud", 10)
    assert result["far_share"] == 0 and result["scene"] == "scene"
    assert result["history"] == ["Legend edited in map.legend.csv", "3 x 3 majority filter"]
    assert "is not used" in run_relabel(source_map, output_map, "--majority", 3)["stderr"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffValue;Name;Confidence;Colour\r\n1;Forêt;0,5;#00FF00\r\n2;B;;red\r\n3;C;50%;00f000\r\n",
        "My legend\n\nCOLOR\tname\tvalue\n\n#0f0\tForêt\t1.0\n#FF0000\tB\t2\n#00f000\tC\t3\n\t\t\n",
        'value,name,color\n0,No data,\n3,C,#00f000\n2,"B\n",#f00\n1,Fore\u0302t,lime\n',
    ],
)
def test_legend_csv_dialects_are_accepted(source_map, output_map, tmp_path, text):
    run_relabel(source_map, output_map, "--legend", write_csv(tmp_path, text))
    assert read_legend_column(output_map, "name") == ["Forêt", "B", "C"]
    assert read_legend_column(output_map, "color") == ["#00ff00", "#ff0000", "#00f000"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("value,name\n1,A\n3,C", "no row for class 2"),
        ("value,name\n1,A\n2,B\n3,C\n4,D", "line 5: the map has no class 4"),
        ("value,name\n1,A\n2,B\n2,C", "line 4: class 2 has a row already"),
        ("value,name\n1,A\n2,\n3,C", "line 3: class 2 has no name"),
        ("value,name\n1,#NAME?\n2,B\n3,C", "line 2: the name is the spreadsheet's error"),
        ("value,title\n1,A\n2,B\n3,C", "no column 'name'"),
        ("value,name,color\n1,A,#12\n2,B,\n3,C,", "'#12' is not a colour"),
        ("value,name,color\n1,A,rgb(300,0,0)\n2,B,\n3,C,", "line 2"),
        ("value,name,cover\n1,A,swamp\n2,B,\n3,C,", "'swamp' is not a cover"),
        ("value,name,confidence\n1,A,7\n2,B,\n3,C,", "not from 0 to 1"),
        ("value,name\n1,Forêt\n2,B\n3,C", "UTF-8"),
    ],
)
def test_a_bad_legend_is_one_error_and_no_output(source_map, output_map, tmp_path, text, cause):
    legend = write_csv(tmp_path, text, "cp1252")
    before = snapshot_directory(tmp_path)
    message = get_error_line("relabel", source_map, "-o", output_map, "--legend", legend)
    assert "input.csv" in message and cause in message
    assert snapshot_directory(tmp_path) == before


def test_special_characters_in_names_survive_round_trip(source_map, output_map, tmp_path):
    edited_names = dict(enumerate(SPECIAL_CHARACTER_NAMES, 1)) | {
        3: SPECIAL_CHARACTER_NAMES[2].replace(" ", "\x0b\n", 1)
    }
    run_relabel(source_map, output_map, "--legend", edit_legend(source_map, name=edited_names))
    assert read_legend_column(output_map, "name") == ["'=1+1", *SPECIAL_CHARACTER_NAMES[1:]]
    final_map = tmp_path / "final_map.tif"
    result = run_relabel(output_map, final_map, "--legend", output_map.with_suffix(".legend.csv"))
    assert [entry["name"] for entry in result["classes"]] == SPECIAL_CHARACTER_NAMES
    style, table = map(ElementTree.parse, (final_map.with_suffix(".qml"), f"{final_map}.aux.xml"))
    assert [entry.get("label") for entry in style.iter("paletteEntry")] == SPECIAL_CHARACTER_NAMES
    assert [entry.text for entry in table.iter("Category")][1:] == SPECIAL_CHARACTER_NAMES
    with rasterio.open(final_map) as dataset:
        assert [dataset.tags()[f"CLASS_{value}"] for value in (1, 2, 3)] == SPECIAL_CHARACTER_NAMES


def test_merging_later_equals_merging_at_once(tmp_path, output_map):
    unmerged_map, merged = tmp_path / "unmerged_map.tif", tmp_path / "merged.tif"
    run_command("classify", OLINDA, "-o", unmerged_map, "-k", 12, "--no-figure")
    run_command(
        "classify",
        OLINDA,
        "-o",
        merged,
        "--model",
        unmerged_map.with_suffix(".model.json"),
        "--merge",
    )
    assert run_relabel(unmerged_map, output_map, "--merge")["automatic_names"]
    assert np.array_equal(read_band(output_map), read_band(merged)) and read_legend_rows(
        output_map
    ) == read_legend_rows(merged)


def test_merging_needs_covers_and_takes_edited_ones(source_map, output_map):
    assert "nothing to merge by" in get_error_line(
        "relabel", source_map, "-o", output_map, "--merge"
    )
    legend = edit_legend(source_map, cover={1: "Water", 2: "built up", 3: "WATER"})
    run_relabel(source_map, output_map, "--merge", "--legend", legend)
    assert (read_legend_column(output_map, "value"), read_legend_column(output_map, "pixels")) == (
        ["1", "4"],
        ["40", "20"],
    )


def test_unsampled_clusters_take_name_of_nearest_sampled_cluster(source_map, output_map, tmp_path):
    reference = write_reference_points(
        tmp_path, (0, "Lake"), (3, "Rice"), (4, "rice"), (5, "Road"), (99, "Lake")
    )
    result = run_relabel(source_map, output_map, "--reference", reference, "--field", "type")
    assert (read_legend_column(output_map, "name"), read_legend_column(output_map, "pixels")) == (
        ["Lake", "Rice"],
        ["30", "30"],
    )
    assert read_legend_column(output_map, "confidence") == [
        "0.47",
        "0.67",
    ]  # (10 x 1 + 20 x 0.2) / 30, and 2 of 3
    for message in ("1 outside", "Class 2 = Lake", "in no cluster: Road"):
        assert message in result["stderr"]
    assert "before the merge" in get_error_line(
        "relabel", output_map, "-o", tmp_path / "x.tif", "--reference", reference
    )


def test_no_output_may_be_the_map_or_one_of_its_files(source_map, tmp_path):
    before = snapshot_directory(tmp_path)
    causes = {source_map: "one of the inputs", source_map.with_suffix(".tiff"): "the same stem"}
    for output, cause in causes.items():
        command = ("relabel", source_map, "-o", output, "--majority", 3, "--overwrite")
        assert cause in get_error_line(*command)
    assert snapshot_directory(tmp_path) == before


def test_model_must_match_map_fingerprint(source_map, output_map, tmp_path):
    command, model = (
        ("relabel", source_map, "-o", output_map, "--majority", 3),
        source_map.with_suffix(".model.json"),
    )
    run_command(
        "fit", tmp_path / "scene.tif", "-o", model, "-k", 3, "--normalize", "none", "--overwrite"
    )
    assert "not the model" in get_error_line(*command)
    model.unlink()
    assert "map.model.json is missing" in get_error_line(*command)
    assert "did not make" in get_error_line("relabel", tmp_path / "scene.tif", *command[2:])


def test_without_its_table_a_map_loses_only_its_means(source_map, output_map):
    source_map.with_name("map.tif.aux.xml").unlink()
    assert "left blank" in run_relabel(source_map, output_map, "--cog")["stderr"]
    assert (
        read_legend_column(output_map, "pixels"),
        read_legend_column(output_map, "mean_band1"),
    ) == (
        ["10", "20", "30"],
        [""] * 3,
    )


def test_map_value_missing_from_legend_is_rejected(source_map, output_map):
    with rasterio.open(source_map, "r+") as dataset:
        dataset.write(np.full((1, 6, 10), 7, "uint8"))
    assert "value 7" in get_error_line("relabel", source_map, "-o", output_map, "--majority", 3)


@pytest.mark.parametrize("options", [(), ("--field", "x"), ("--legend", "a", "--reference", "b")])
def test_invalid_option_combinations_are_usage_errors(source_map, output_map, options):
    assert "--reference" in get_error_line(
        "relabel", source_map, "-o", output_map, *options, status=2
    )


def test_legend_with_mismatched_pixel_counts_is_rejected(source_map, output_map, tmp_path):
    legend = write_csv(tmp_path, "value,name,pixels\n1,A,10\n2,B,1.020\n3,C,30\n")
    message = get_error_line("relabel", source_map, "-o", output_map, "--legend", legend)
    assert "line 3: class 2 has 1,020 pixels here and 20 in" in message and not output_map.exists()
    assert "delete the pixels column" in message
    run_relabel(
        source_map,
        output_map,
        "--legend",
        write_csv(tmp_path, "value,name,pixels\n1,A,10.0\n2,B,\n3,C,30\n"),
    )
    assert read_legend_column(output_map, "name") == ["A", "B", "C"]


def test_changed_cover_sets_colour_unless_colour_is_edited(source_map, output_map, tmp_path):
    edits = {"name": {1: "Forest", 2: "Woodland", 3: "Lake"}, "color": {3: "#123456"}}
    run_relabel(source_map, output_map, "--legend", edit_legend(source_map, **edits))
    forest, woodland, lake = read_legend_column(output_map, "color")
    assert (forest, lake) == (Cover.TREES.color, "#123456")
    red, green, blue = bytes.fromhex(woodland[1:])
    assert woodland != forest and green > max(red, blue)

    final_map = tmp_path / "final_map.tif"
    run_relabel(
        output_map,
        final_map,
        "--legend",
        edit_legend(output_map, name={2: "Oaks"}, cover={1: "bare"}),
    )
    assert read_legend_column(final_map, "color") == [Cover.BARE.color, woodland, lake]
