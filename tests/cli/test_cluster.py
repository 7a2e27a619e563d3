import json

import numpy as np
import pytest
from PIL import Image

from rsclass.io.tables import read_table
from rsclass.kmeans import ALGORITHMS
from tests.commands import OLINDA, get_error_line, run_command, snapshot_directory

CITIES = OLINDA.with_name("city_temperatures.csv")
PAIRS = "ID,name,x,y\n1,=a,1,10\n2,b,3,10\n3,c,21,50\n4,d,23,50\n"


@pytest.fixture
def pairs(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text(PAIRS)
    return path


def run_cluster_json(*arguments):
    return json.loads(run_command("cluster", *arguments, "--json").stdout)


def test_city_example_prints_centres_and_scores():
    output = run_command("cluster", CITIES, "-k", 3, "--truth", "Published Class").stdout

    assert "9  -11.7111  -7.7444   5.0000  11.8556" in output
    assert "Summed squared error: 723.0935" in output
    assert "V-measure: 1.0000" in output


def test_text_and_identifier_columns_are_excluded(pairs):
    result = run_cluster_json(pairs, "-k", 2, "--init", "spaced")

    assert result["columns"] == ["x", "y"]
    assert (result["centres"], result["sizes"], result["sse"]) == ([[2, 10], [22, 50]], [2, 2], 4)


def test_headerless_tsv_has_numbered_columns(tmp_path):
    (tmp_path / "t.tsv").write_text("1\t5\n3\t5\n")

    assert run_cluster_json(tmp_path / "t.tsv", "-k", 1, "--columns", "1")["centres"] == [[2]]
    assert run_cluster_json(tmp_path / "t.tsv", "-k", 1, "--header")["centres"] == [[3, 5]]
    assert run_cluster_json(tmp_path / "t.tsv", "-k", 1, "--normalize", "mean")["centres"] == [
        [2, 5]
    ]
    assert run_cluster_json(tmp_path / "t.tsv", "-k", 1)["silhouette"] is None


@pytest.mark.parametrize("normalisation", ["mean", "zscore", "minmax", "log"])
def test_centres_use_table_units(pairs, normalisation):
    result = run_cluster_json(pairs, "--normalize", normalisation, "--param", "centres=22,50;2,10")

    x = [483**0.5, 3**0.5] if normalisation == "log" else [22, 2]
    np.testing.assert_allclose(result["centres"], [[x[0], 50], [x[1], 10]])


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_is_selectable(pairs, algorithm):
    assert run_cluster_json(pairs, "-k", 2, "--algorithm", algorithm)["sizes"] == [2, 2]


def test_output_has_class_and_squared_distance(pairs, tmp_path):
    first, second = tmp_path / "out.csv", tmp_path / "again.tsv"

    run_command("cluster", pairs, "--param", "rows=1,3", "-o", first)
    run_command("cluster", first, "--param", "rows=1,3", "-o", second)

    lines = first.read_text("utf-8-sig").splitlines()
    assert lines[:2] == ["ID,name,x,y,class,squared_distance", "1,'=a,1,10,1,1"]
    assert second.read_text("utf-8-sig").replace("\t", ",").splitlines() == lines


def test_output_preserves_decimal_commas(tmp_path):
    (tmp_path / "t.csv").write_text("x;Class\n1,5;a\n2,5;A\n")

    run_command("cluster", tmp_path / "t.csv", "-k", 1, "-o", tmp_path / "out.csv")

    table = read_table(tmp_path / "out.csv")
    assert table.header == ["x", "Class", "class_", "squared_distance"]
    assert table.rows[0] == ["1,5", "a", "1", "0,25"]


@pytest.mark.parametrize("columns", ["jan", "jan,feb", "2,3,4,5"])
def test_auto_writes_scatter_and_sweep_plots(tmp_path, columns):
    outputs = "-o", tmp_path / "c.csv", "--plot", tmp_path / "c.png"

    output = run_command("cluster", CITIES, "-k", "auto", "--columns", columns, *outputs).stdout

    assert "chosen" in output
    for name in ("c.png", "c.k.png"):
        with Image.open(tmp_path / name) as image:
            assert np.asarray(image).std() > 10


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["-k", 5], 1, "pairs.csv: 5 clusters cannot be made from 4"),
        (["-k", 2, "--columns", "name"], 1, "line 2: column 'name' holds '=a'"),
        (["-k", 2, "--truth", "z"], 1, "no column 'z'"),
        (["-k", 2, "--plot", "p.doc"], 2, "--plot is p.doc"),
        (["-k", "many"], 2, "-k is 'many'"),
        ([], 2, "with -k"),
    ],
)
def test_failure_reports_cause_and_writes_no_files(pairs, tmp_path, options, status, message):
    before = snapshot_directory(tmp_path)

    assert message in get_error_line(
        "cluster", pairs, "-o", tmp_path / "o.csv", *options, status=status
    )
    assert snapshot_directory(tmp_path) == before


def test_output_cannot_overwrite_input(pairs):
    assert "one of the inputs" in get_error_line(
        "cluster", pairs, "-k", 2, "-o", pairs, "--overwrite"
    )
    assert pairs.read_text() == PAIRS


def test_log_normalisation_is_exact_and_rejects_non_positive_values(tmp_path):
    path, options = tmp_path / "t.csv", ("-k", 3, "--normalize", "log")
    path.write_text("x,y\n0.001,5\n0.1,5\n1000,5\n")
    np.testing.assert_allclose(
        sorted(run_cluster_json(path, *options)["centres"]), [[0.001, 5], [0.1, 5], [1000, 5]]
    )
    assert "above 0" in get_error_line("cluster", path, *options, "--param", "centres=0,5;1,5;2,5")

    path.write_text("x,y\n1,5\n2,0\n3,5\n")
    assert "line 3: column 'y' holds 0" in get_error_line("cluster", path, *options)


@pytest.mark.parametrize(
    ("name", "cells", "is_measurement"),
    [
        ("NO", "3 12 40", True),
        ("no", "0.5 1.5 2.5", True),
        ("index", "7 2 7", True),
        ("NO", "1 2 3", False),
        ("No", "3 1 2", False),
        ("index", "0 4 9", False),
    ],
)
def test_no_and_index_columns_are_excluded_only_as_row_counters(
    tmp_path, name, cells, is_measurement
):
    (tmp_path / "t.csv").write_text(f"{name},x\n" + "".join(f"{c},1.5\n" for c in cells.split()))

    assert (name in run_cluster_json(tmp_path / "t.csv", "-k", 1)["columns"]) == is_measurement


@pytest.mark.parametrize("normalisation", ["none", "zscore"])
def test_cosine_medoids_are_table_rows(tmp_path, normalisation):
    (tmp_path / "t.csv").write_text("x,y\n10,1\n20,4\n30,9\n1,10\n4,20\n9,30\n")
    method = "--algorithm", "kmedoids", "--metric", "cosine", "--normalize", normalisation

    assert sorted(run_cluster_json(tmp_path / "t.csv", "-k", 2, *method)["centres"]) == [
        [4, 20],
        [20, 4],
    ]
