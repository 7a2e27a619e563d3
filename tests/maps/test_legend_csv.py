from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rsclass
from rsclass.maps.legend_csv import parse_edited_classes, read_legend, write_legend
from rsclass.util.text import sanitise_text
from tests.commands import OLINDA

FUZZ_SETTINGS = settings(derandomize=True, max_examples=300, deadline=None)
FRAGMENTS = st.binary(max_size=4) | st.sampled_from(
    [b'"', b",", b";", b"\t", b"\n", b"\r", b"\0", b"nan", b"1e999", b"-", b"%", b"rgb(999,0,0)"]
)


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    output = tmp_path_factory.mktemp("legend") / "map.tif"
    return rsclass.classify(OLINDA, output, k=3, sample=2000, figure=False)


@FUZZ_SETTINGS
@given(names=st.lists(st.text(min_size=1).map(sanitise_text).filter(bool), min_size=3, max_size=3))
def test_arbitrary_names_round_trip(summary, names):
    entries = [replace(row.entry, name=name) for row, name in zip(summary.rows, names)]
    rows = tuple(row._replace(entry=entry) for row, entry in zip(summary.rows, entries))
    path = summary.files["legend"].with_name("renamed.csv")
    write_legend(path, replace(summary, rows=rows))
    assert parse_edited_classes(read_legend(path), summary.model.legend) == entries


@FUZZ_SETTINGS
@given(edits=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), FRAGMENTS), max_size=4))
@example(edits=[])
def test_corrupt_legend_is_rejected_or_has_every_class(summary, edits):
    original = summary.files["legend"].read_bytes()
    content = bytearray(original)
    for start, length, fragment in edits:
        content[start : start + length] = fragment
    path = summary.files["legend"].with_name("damaged.csv")
    path.write_bytes(content)
    try:
        entries = parse_edited_classes(read_legend(path), summary.model.legend)
    except rsclass.RsclassError:
        assert content != original
    else:
        assert [entry.value for entry in entries] == [1, 2, 3]


@pytest.mark.parametrize("fragment", [b"nan", b"1e999", b"-", b"%"])
def test_corruption_in_an_unparsed_column_is_accepted(summary, fragment):
    path = summary.files["legend"].with_name("damaged.csv")
    path.write_bytes(summary.files["legend"].read_bytes().rstrip() + fragment)  # the last band mean
    legend = summary.model.legend
    assert parse_edited_classes(read_legend(path), legend) == list(legend)
