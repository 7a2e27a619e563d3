import json

import pytest

from rsclass.errors import TableError
from rsclass.io.tables import read_table
from rsclass.io.tables.rows import PackedRows
from rsclass.io.tables.totals import remove_summary_rows
from tests.commands import get_error_line, run_command

SPECTRA = [f"{300 + 40 * i},{500 + 31 * i},{400 + 20 * i},{3000 - 300 * i}" for i in range(8)]
PLOTS = [f"{i},p{i},{i + 1},{i % 3}" for i in range(8)]  # the last columns add up to 36 and 7
POPULATIONS = ["ort;einwohner;flaeche", "A;1.500;12", "B;850;14", "C;12.000;30"]


@pytest.fixture
def read_rows(tmp_path):
    def read_rows(rows, decimal="auto"):
        (tmp_path / "t.csv").write_text("\n".join(rows), "utf-8")
        return remove_summary_rows(read_table(tmp_path / "t.csv", decimal=decimal))

    return read_rows


@pytest.mark.parametrize(
    "header",
    ["sample,490,560,665,842", "Probe,490.5,560,665,842", ",2019,2020,2021,2022", "id,4,3,2,1"],
)
@pytest.mark.parametrize("prefix", ["s", ""])
def test_numeric_header_is_not_data(read_rows, header, prefix):
    table = read_rows([header, *(f"{prefix}{i},{row}" for i, row in enumerate(SPECTRA))])

    assert (len(table.rows), table.header[1:]) == (8, header.split(",")[1:])


@pytest.mark.parametrize("header", ["490,560,665,842", "0.49,0.56,0.665,0.842"])
def test_numeric_header_without_a_title_is_ambiguous(read_rows, header):
    with pytest.raises(TableError, match="--header or --no-header"):
        read_rows([header, *SPECTRA])


def test_first_row_that_resembles_the_others_is_data(read_rows):
    assert len(read_rows([f"s{i},{row}" for i, row in enumerate(SPECTRA)]).rows) == 8


@pytest.mark.parametrize(
    "rows",
    [
        [*PLOTS, ",Total,36,7"],
        [*PLOTS, "8,Gesamt,36,7"],
        [*PLOTS, ",All plots,36,7"],
        [*PLOTS, ",,36,7"],
        [*PLOTS, ",Total,36,7", ",Mean,4.5,0.88", ",Max,8,2"],
        [",Total,36,7", *PLOTS],
        [*PLOTS[:4], ",North total,10,3", *PLOTS[4:], ",Subtotal,26,4", ",Grand total,36,7"],
    ],
)
def test_summary_rows_are_removed(read_rows, rows):
    table = read_rows(["id,plot,a,b", *rows])

    assert table.parse_numbers(2) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert [rows[number - 2] for number in table.line_numbers] == PLOTS


@pytest.mark.parametrize("last_row", ["8,total,9,2", "8,average,7,2", "8,p8,36,20"])
def test_row_that_summarises_nothing_is_data(read_rows, last_row):
    assert len(read_rows(["id,plot,a,b", *PLOTS, last_row]).rows) == 9


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (POPULATIONS, [1500, 850, 12000]),
        (["a,b", 'A,"1,500"', "B,850"], [1500, 850]),
        (["a,b", "A,1.500", "B,850"], [1.5, 850]),
        (["a,b", 'A,"(1,500.5)"', "B,850-"], [-1500.5, -850]),
        (["a;b", "A;1.500", "B;0.25"], [1.5, 0.25]),
        (["a;b", "A;1,500", "B;2,250"], [1.5, 2.25]),
    ],
)
def test_thousands_separators(read_rows, rows, expected):
    assert read_rows(rows).parse_numbers(1) == expected


@pytest.mark.parametrize("rows", ["a;b A;1.500 B;2.250", "a\tb A\t1.500 B\t850"])
def test_decimal_option_resolves_an_ambiguous_column(tmp_path, rows):
    path = tmp_path / "t.csv"
    path.write_text(rows.replace(" ", "\n"))

    assert "--decimal point or --decimal comma" in get_error_line("cluster", path, "-k", 2)
    for mark, expected in (("point", 1.5), ("comma", 1500)):
        result = run_command("cluster", path, "-k", 2, "--decimal", mark, "--json")
        assert [expected] in json.loads(result.stdout)["centres"]


def test_packed_rows_span_chunks(monkeypatch):
    monkeypatch.setattr("rsclass.io.tables.rows._CELLS_PER_CHUNK", 1)
    rows = [[str(index), "é\n" * (index % 3)] for index in range(50)]

    packed = PackedRows(rows, 2)

    assert list(packed) == packed[:] == rows
    assert list(packed.iter_column(1)) == [row[1] for row in rows]
