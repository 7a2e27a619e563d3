"""STAC items as catalogues serve them and users save them."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from rsclass.errors import SceneError
from rsclass.options import ReadOptions
from rsclass.scene import SceneSource, find_scenes
from rsclass.scene.products.stac_item import create_item_group
from tests.products import (
    LEVEL1_ID,
    LEVEL2_ID,
    REFLECTANCES,
    assert_reference_scene,
    make_cloud_flags,
    make_stored_values,
    open_test_scene,
    read_physical_value,
    write_eopf_store,
    write_reference_bands,
)
from tests.rasters import write_raster

BANDS = ("B02", "B03", "B04", "B08", "B11", "B12")
ITEM_ID = "S2A_33TWL_20200707_0_L2A"
EOPF_NAME = "S2A_MSIL2A_20200707T094041_N0511_R036_T33TWL.zarr"
LANDSAT_BANDS = [f"SR_B{number}" for number in range(2, 8)]


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    """Serve the reference scene in july/ and signed/, and as Landsat in landsat/."""
    root = tmp_path_factory.mktemp("server")
    for name in ("july", "signed"):
        write_reference_bands(root / name, "{}.tif", BANDS)
    write_reference_bands(root / "landsat", f"{LEVEL2_ID}_{{}}.TIF", LANDSAT_BANDS, 2.75e-5, -0.2)
    write_eopf_store(root / EOPF_NAME)
    items = [make_item("july/{}.tif", id=name) for name in ("first", "second")]
    write_json(root / "search", {"type": "FeatureCollection", "features": items})
    command = [sys.executable, "-I", Path(__file__).parents[2] / "server.py"]
    with (
        subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as server,
        pytest.MonkeyPatch.context() as monkeypatch,
    ):
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.terminate()


def make_item(href, bands=BANDS, platform="sentinel-2a", **fields):
    return {
        "type": "Feature",
        "id": ITEM_ID,
        "properties": {"datetime": "2020-07-07T10:00:00Z", "platform": platform},
        "assets": {band: {"href": href.format(band)} for band in bands},
        **fields,
    }


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def sign_href(href, rejected_url=None):
    return f"{href}?sig=GoodSecret"


@pytest.mark.parametrize("has_self_link", [False, True])
def test_item_does_not_read_files_of_another_scene(tmp_path, base_url, has_self_link):
    write_reference_bands(tmp_path, "{}.tif", BANDS, scale=2e-4)
    item = make_item(f"{base_url}/july/{{}}.tif")
    if has_self_link:
        item = make_item("./{}.tif", links=[{"rel": "self", "href": f"{base_url}/july/item.json"}])
    assert_reference_scene(write_json(tmp_path / "july.json", item), is_masked=False)
    assert open_test_scene(tmp_path).date is None


def test_unidentified_files_do_not_replace_unreachable_assets(tmp_path, base_url):
    write_reference_bands(tmp_path, "{}.tif", BANDS)
    path = write_json(tmp_path / "item.json", make_item(f"{base_url}/absent/{{}}.tif"))
    with pytest.raises(SceneError, match=f"another scene.*name its directory {ITEM_ID}"):
        open_test_scene(path)


@pytest.mark.parametrize("name", [ITEM_ID, "absent", "33TWL_2020-07-07"])
def test_downloaded_assets_are_identified_by_directory(tmp_path, base_url, name):
    write_reference_bands(tmp_path / name, "{}.tif", BANDS)
    path = write_json(tmp_path / name / "item.json", make_item(f"{base_url}/absent/{{}}.tif"))
    for source in (path, tmp_path):
        assert_reference_scene(source, is_masked=False)


def test_relative_hrefs_resolve_against_local_self_link(tmp_path):
    write_reference_bands(tmp_path / "catalogue", "{}.tif", BANDS)
    links = [{"rel": "self", "href": str(tmp_path / "catalogue/item.json")}]
    path = write_json(tmp_path / "item.geojson", make_item("{}.tif", links=links))
    assert_reference_scene(path, is_masked=False)


def test_alternate_href_replaces_broken_href(tmp_path, base_url):
    item = make_item(f"{base_url}/signed/{{}}.tif")
    for band, asset in item["assets"].items():
        asset["alternate"] = {"mirror": {"href": f"{base_url}/july/{band}.tif"}}
    assert_reference_scene(write_json(tmp_path / "item.json", item), is_masked=False)


def test_each_item_of_collection_is_scene(tmp_path, base_url):
    items = [make_item(f"{base_url}/july/{{}}.tif", id=name) for name in ("first", "second")]
    path = write_json(tmp_path / "a.geojson", {"type": "FeatureCollection", "features": items})
    for source in (path, tmp_path, f"{base_url}/search?limit=2"):
        first, second = find_scenes(source, ReadOptions())
        assert (first.name, second.name) == ("first", "second")
        assert first.source != second.source
        assert read_physical_value(second.open(ReadOptions()), "red") == pytest.approx(0.04)


def test_item_in_memory_is_signed_when_opened(base_url):
    group = create_item_group(make_item(f"{base_url}/signed/{{}}.tif"), base_url, sign_href)
    source = pickle.loads(pickle.dumps(SceneSource.from_groups([group])))
    scene = source.open(ReadOptions())
    assert (scene.name, read_physical_value(scene, "red")) == (ITEM_ID, pytest.approx(0.04))
    assert "GoodSecret" not in f"{source!r} {scene.source}"


def test_remote_eopf_store_is_read_directly_and_through_item(tmp_path, base_url):
    url = f"{base_url}/{EOPF_NAME}"
    item = write_json(tmp_path / "item.json", make_item(url, ["product"]))
    for source in (url, item):
        assert_reference_scene(source)
    assert open_test_scene(url).grid.transform.c == 500_000


def test_forbidden_mtl_file_is_required_for_level1_only(tmp_path, base_url):
    def write_item(product_id, bands):
        item = make_item(f"{base_url}/landsat/{product_id}_{{}}.TIF", bands, "landsat-8")
        item["assets"]["mtl"] = {"href": f"{base_url}/signed/{product_id}_MTL.txt"}
        return write_json(tmp_path / "item.json", item)

    assert_reference_scene(write_item(LEVEL2_ID, LANDSAT_BANDS), is_masked=False)
    with pytest.raises(SceneError, match=r"MTL\.txt.*403"):
        open_test_scene(write_item(LEVEL1_ID, ["B4", "B5"]))


@pytest.mark.parametrize("evidence", ["file name", "wavelength"])
def test_ambiguous_asset_key_is_outranked(tmp_path, evidence):
    keys = ("blue", "green", "red", "nir_1", "swir_2", "swir_3")
    names = [f"band{band[1:]}" for band in BANDS] if evidence == "file name" else list("uvwxyz")
    write_reference_bands(tmp_path, "{}.tif", names)
    write_raster(tmp_path / "classes.tif", make_cloud_flags(1, 2))
    assets = {f"nbart_{key}": {"href": f"{name}.tif"} for key, name in zip(keys, names)}
    if evidence == "wavelength":
        for asset, wavelength in zip(assets.values(), (0.49, 0.56, 0.66, 0.84, 1.61, 2.19)):
            asset["eo:bands"] = [{"center_wavelength": wavelength}]
    assets["oa_fmask"] = {"href": "classes.tif"}
    assert_reference_scene(write_json(tmp_path / "item.json", make_item("", assets=assets)))


@pytest.mark.parametrize("is_stack", [True, False])
def test_assets_inherit_bands_and_scaling_from_item(tmp_path, is_stack):
    bands = [{"name": name, "eo:common_name": role} for name, role in zip("uvwxyz", REFLECTANCES)]
    if is_stack:
        pixels = [make_stored_values(value, 2e-5, -0.2) for value in REFLECTANCES.values()]
        assets = {"image": {"href": write_raster(tmp_path / "composite.tif", pixels).name}}
    else:
        write_reference_bands(tmp_path, "{}.tif", "uvwxyz", 2e-5, -0.2)
        assets = {name: {"href": f"{name}.tif", "bands": [{"name": name}]} for name in "uvwxyz"}
    write_raster(tmp_path / "flags.tif", make_cloud_flags(64, 8, "uint16"))
    item = make_item("", platform="other", assets={**assets, "qa_pixel": {"href": "flags.tif"}})
    item["properties"] |= {"bands": bands, "raster:scale": 2e-5, "raster:offset": -0.2}
    assert_reference_scene(write_json(tmp_path / "item.json", item))


def test_scaling_of_asset_overrides_that_of_item(tmp_path):
    write_raster(tmp_path / "image.tif", list(map(make_stored_values, REFLECTANCES.values())))
    assets = {"image": {"href": "image.tif", "raster:scale": 1e-4}}
    item = make_item("", platform="other", assets=assets)
    bands = [{"eo:common_name": role} for role in REFLECTANCES]
    item["properties"] |= {"bands": bands, "raster:scale": 1}
    assert_reference_scene(write_json(tmp_path / "item.json", item), is_masked=False)


def test_date_is_converted_to_utc(tmp_path):
    write_reference_bands(tmp_path, "{}.tif", BANDS)
    item = make_item("{}.tif")
    item["properties"]["datetime"] = "2020-07-06T20:00:00-08:00"
    assert_reference_scene(write_json(tmp_path / "item.json", item), is_masked=False)
