"""Each command's --json output has the keys and values of 0.1.0. New keys are allowed."""

import json
from pathlib import Path

import pytest

COMMAND_ARGUMENTS = {
    "classify": (
        "inputs/scene.tif -o output/classify.tif --model models/scene_k5.json "
        "--majority 3 --min-area 0.5 --no-figure"
    ),
    "fit": "inputs/scene.tif -o output/model.json -k 5",
    "batch": "tiles -o output/batch --model models/tiles_k5.json --no-figure",
    "relabel": "maps/default.tif --merge -o output/relabel.tif --no-figure",
    "assess": "maps/merged.tif --reference samples/labelled.csv --design stratified",
    "info": "inputs/scene.tif",
    "cluster": "inputs/city_temperatures.csv -k 3 --truth published_class -o output/cities.csv",
}
# The version and prose messages: only the presence and type of these keys are compared.
VARIABLE_KEYS = {"version", "history", "mask"}
NAMING_KEYS = ("value", "name", "cover", "confidence", "color")


def assert_json_contains(actual, expected, json_path):
    """Assert recursively that `actual` has every key and value of `expected`."""
    if isinstance(expected, dict):
        assert isinstance(actual, dict), json_path
        for key, expected_value in expected.items():
            assert key in actual, f"{json_path}.{key} is missing"
            if key in VARIABLE_KEYS:
                assert type(actual[key]) is type(expected_value), f"{json_path}.{key}"
            else:
                assert_json_contains(actual[key], expected_value, f"{json_path}.{key}")
    elif isinstance(expected, list):
        assert isinstance(actual, list), json_path
        assert len(actual) == len(expected), json_path
        for index, expected_item in enumerate(expected):
            assert_json_contains(actual[index], expected_item, f"{json_path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-6, abs=1e-9), json_path
    else:
        assert (type(actual), actual) == (type(expected), expected), json_path


@pytest.mark.parametrize("command", COMMAND_ARGUMENTS)
def test_json_output_has_the_released_keys_and_values(run_command, command):
    expected = json.loads(Path(f"json/{command}.json").read_bytes())
    if command == "info":  # It prints absolute paths, which the fixture stores as relative.
        for scene in expected["scenes"]:
            scene["files"] = [str(Path(path).resolve()) for path in scene["files"]]

    actual = run_command(f"{command} {COMMAND_ARGUMENTS[command]}")

    if command == "fit":  # The clusters are the same, but their names and order may improve.
        for result in (actual, expected):
            entries = sorted(result["classes"], key=lambda entry: entry["percent"])
            result["classes"] = [e | {key: type(e[key]) for key in NAMING_KEYS} for e in entries]
    assert_json_contains(actual, expected, command)
