"""Any metadata content results in a scene with valid scaling or in an RsclassError."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsclass.errors import RsclassError
from tests.products import (
    LEVEL1_GROUPS,
    LEVEL1_ID,
    format_mtl,
    format_product_xml,
    open_test_scene,
    write_landsat_product,
    write_sentinel2_bands,
)

deterministic = settings(max_examples=120, derandomize=True, deadline=None, database=None)

EDGE_CASES = [
    "",
    "0",
    "-1",
    "nan",
    "inf",
    "1e400",
    "1e-400",
    "x",
    '"',
    "=",
    "\n",
    "\0",
    "<",
    "é",
    "13.5",
]
# No ":" or "/", so that no value can form a URL.
WORDS = st.sampled_from(
    [*EDGE_CASES, "B04.tif", "B8A.tif", ".", "red", "SCL", "sentinel-2", "05.00"]
)
KEYS = st.sampled_from(
    [
        *("href", "type", "roles", "bands", "eo:bands", "raster:bands", "scale", "offset", "name"),
        *("nodata", "common_name", "center_wavelength", "platform", "datetime", "features"),
        *("s2:processing_baseline", "SUN_ELEVATION", "REFLECTANCE_MULT_BAND_4", "LMAX_BAND4"),
        *("DATE_ACQUIRED", "SENSOR_ID", "RADIANCE_MULT_BAND_10"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
FIELDS = st.dictionaries(KEYS, VALUES, max_size=4)


@st.composite
def mutate_text(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = (
            text[:start]
            + draw(st.sampled_from(EDGE_CASES))
            + text[start + draw(st.integers(0, 9)) :]
        )
    return text.encode()


def assert_opens_or_raises(path, content):
    path.write_bytes(content)
    try:
        bands = open_test_scene(path).available_bands
    except RsclassError as error:
        assert "\n" not in str(error)
    else:
        assert all(band.scale > 0 and math.isfinite(band.scale + band.offset) for band in bands)


@pytest.fixture(scope="module")
def landsat_directory(tmp_path_factory):
    return write_landsat_product(tmp_path_factory.mktemp("l"), LEVEL1_ID, ["B4", "B5", "B10"], None)


@pytest.fixture(scope="module")
def sentinel2_directory(tmp_path_factory):
    return write_sentinel2_bands(tmp_path_factory.mktemp("s"), 1500, ["B04", "B8A"])


@deterministic
@given(
    mutate_text(format_mtl(LEVEL1_GROUPS))
    | st.binary(max_size=40)
    | (FIELDS | VALUES).map(
        lambda group: json.dumps({"L1_METADATA_FILE": {"LEVEL1": group, **LEVEL1_GROUPS}}).encode()
    )
)
def test_arbitrary_mtl_file_opens_or_raises(landsat_directory, content):
    assert_opens_or_raises(landsat_directory / f"{LEVEL1_ID}_MTL.txt", content)


@deterministic
@given(
    mutate_text('<?xml version="1.0" encoding="UTF-8"?>' + format_product_xml())
    | st.builds(format_product_xml().replace, st.sampled_from(["10000", "-1000", "12"]), WORDS).map(
        str.encode
    )
)
def test_arbitrary_product_xml_opens_or_raises(sentinel2_directory, content):
    assert_opens_or_raises(sentinel2_directory / "MTD_MSIL2A.xml", content)


@deterministic
@given(FIELDS, FIELDS, FIELDS, VALUES, WORDS)
def test_arbitrary_stac_item_opens_or_raises(
    sentinel2_directory, properties, asset, band, other, key
):
    assets = {"red": {"href": "B04.tif", "bands": [band], **asset}, key: other}
    item = {"type": "Feature", "id": other, "properties": properties, "assets": assets}
    assert_opens_or_raises(sentinel2_directory / "item.json", json.dumps(item).encode())


@pytest.mark.parametrize("name", ["item.json", f"{LEVEL1_ID}_MTL.json"])
def test_deeply_nested_json_is_rejected(tmp_path, name):
    (tmp_path / name).write_text('{"a":' * 100_000)
    with pytest.raises(RsclassError, match="damaged"):
        open_test_scene(tmp_path / name)
