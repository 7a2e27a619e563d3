import pytest

from rsclass.errors import TableError
from rsclass.io.tables import read_table, write_table

CLEAN_TABLE = "name,Near IR,red\nForêt,1.5,2\nsea,-0.25,1000\nsand,3,4\n"


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_TABLE,
        "\ufeff" + CLEAN_TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        CLEAN_TABLE.replace(",", "\t"),
        CLEAN_TABLE.replace(",", " | "),
        CLEAN_TABLE.replace("\n", "\r"),
        CLEAN_TABLE.replace("\n", ",,\n,,,,\n\n"),
        "sep=;\n" + CLEAN_TABLE.replace(",", ";"),
        "Field survey\n\n" + CLEAN_TABLE,
        "Field survey,,\nExported,2024-01-05,\n,,\n" + CLEAN_TABLE,
        "# made by a script\n" + CLEAN_TABLE + "Total,4.25,1006\nSource: a field survey\n",
        CLEAN_TABLE.upper().replace("FORÊT", "Forêt").replace("NEAR IR", " near_ir "),
        CLEAN_TABLE.replace("1000", '"1,000"').replace("-", "−"),
        CLEAN_TABLE.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
    ],
)
def test_saved_variants_parse_identically(read_content, content):
    table = read_content(content)

    assert len(table.header) == 3
    assert table.get_texts(table.require_column("name"))[0] == "Forêt"
    assert table.parse_numbers(table.require_column("near ir")) == [1.5, -0.25, 3]
    assert table.parse_numbers(table.require_column("crimson", "red")) == [2, 1000, 4]


@pytest.mark.parametrize("content", ["1.5,2\n3,4\n", "1,5;2\n3;4\n", "  1.5   2\n  3   4\n"])
def test_without_a_header_the_first_row_is_data(read_content, content):
    table = read_content(content)

    assert table.header == ["1", "2"]
    assert table.parse_numbers(0) == [1.5, 3]


def test_expected_column_name_identifies_header(read_content):
    table = read_content("Legend,for the survey\nValue,Name\n1,Water\n", expected_columns=["value"])

    assert (table.header, list(table.line_numbers)) == (["Value", "Name"], [3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n\n1,2\n3,x\n5,6\n", "line 4: column 'b' holds 'x'"),
        ("a,b\n1,2\n3,nan\n", "line 3: column 'b' holds 'nan'"),
        ("a,b\n1,2\n3\n5,6\n", "line 3: column 'b' is empty"),
        ("a,b\n1,2\n3,4,5\n", "line 3: 3 cells"),
        ('a,b\n1,"1,500"\n', "could be 1500 or 1.5"),
        ('a,b\n1,"2\n3,4\n5,6\n', "line 2: a quote is never closed"),
        ("depth\n1,5\n2,5\n3,25\n", "one with decimal commas"),
        ("450,550,650\n" + "0.1,0.2,0.3\n" * 6, "--header or --no-header"),
        ("a,b\nForêt,1\n".encode("cp1252"), "CSV UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "CSV UTF-8"),
        ("\n,,\n", "no rows"),
        ("a,b\n", "no rows"),
        ("a\n1\n", "no column 'b'"),
        ("b,B\n1,2\n", "two columns are named"),
    ],
)
def test_invalid_or_ambiguous_table_error_names_the_cause(read_content, content, message):
    with pytest.raises(TableError, match=message):
        table = read_content(content)
        table.parse_numbers(table.require_column("b"))


@pytest.mark.parametrize(
    "limit",
    [
        "lines.MAX_TABLE_BYTES",
        "lines.MAX_TABLE_CELLS",
        "lines.MAX_TABLE_LINE_LENGTH",
        "reading.MAX_TABLE_ROWS",
        "reading.MAX_TABLE_CELLS",
    ],
)
def test_oversized_table_is_rejected(read_content, monkeypatch, limit):
    monkeypatch.setattr(f"rsclass.io.tables.{limit}", 2)

    with pytest.raises(TableError, match="at most"):
        read_content(CLEAN_TABLE)


def test_formulas_are_written_as_text_and_read_back_unchanged(tmp_path):
    names = ["=1+1", "+x", "-1+x", "@x", "'=quoted", "'text", 'a,"b"\nc', "-1.5"]
    path = tmp_path / "t.csv"

    write_table(path, ["value", "name"], enumerate(names))

    assert path.read_bytes().startswith(b"\xef\xbb\xbfvalue,name\r\n0,'=1+1\r\n1,'+x\r\n")
    assert path.read_bytes().endswith(b"7,-1.5\r\n")
    assert read_table(path).get_texts(1) == names
