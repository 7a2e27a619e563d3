"""The parts of a catalogue search that send no request."""

import json

import pytest
import shapely

from rsclass.errors import OptionError, TableError
from rsclass.options import ReadOptions
from rsclass.scene.search import signing
from rsclass.scene.search.area import build_spatial_filter, read_search_area
from rsclass.scene.search.results import SearchResult
from rsclass.scene.search.selection import select_results

AREA = shapely.box(0, 0, 2, 1)


def make_result(day, cloud, bbox=(-1, -1, 3, 2), tile="A"):
    properties = {"datetime": f"2023-07-{day:02}T10:00:00Z", "eo:cloud_cover": cloud}
    item = {"id": f"{tile}{day}", "bbox": bbox, "properties": properties, "assets": {"red": {}}}
    return SearchResult.from_document(item)


def select_ids(results):
    return [result.item_id for result in select_results(results, AREA)]


def write_area(path, geometry, epsg):
    crs = {"type": "name", "properties": {"name": f"EPSG:{epsg}"}}
    path.write_text(json.dumps(geometry.__geo_interface__ | {"crs": crs}))
    return path


@pytest.mark.parametrize(("cloud", "expected_count"), [(0, 3), (45, 5), (79, 8)])
def test_cloudier_results_need_more_dates(cloud, expected_count):
    assert len(select_ids([make_result(day, cloud) for day in range(1, 20)])) == expected_count


def test_each_tile_gets_its_clearest_dates_in_any_order():
    results = [make_result(day, day, (-1, -1, 1.1, 2), "W") for day in range(1, 6)]
    results += [make_result(day, 15 - day, (0.9, -1, 3, 2), "E") for day in range(1, 6)]
    assert select_ids(results) == select_ids(results[::-1]) == ["W1", "W2", "E3", "W3", "E4", "E5"]


def test_narrow_gap_is_filled():
    results = [make_result(day, 0, (-1, -1, 1.995, 2)) for day in range(1, 5)]
    assert select_ids([*results, make_result(9, 70)]) == ["A1", "A2", "A3", "A9"]


def test_area_and_footprint_are_split_at_antimeridian(tmp_path):
    box = shapely.box(800_000, 8_100_000, 840_000, 8_120_000)
    area = read_search_area(write_area(tmp_path / "fiji.geojson", box, 32760))
    assert area.area == pytest.approx(0.068, rel=0.02)
    assert len(build_spatial_filter(area)["intersects"]["coordinates"]) == 2
    footprint = make_result(1, 0, (179, -18, -179, -16)).footprint
    assert footprint.area == 4 and (footprint & area).area == pytest.approx(area.area)


@pytest.mark.parametrize(
    ("geometry", "message"),
    [(shapely.Point(1, 1), "needs polygons"), (shapely.box(5e5, 5e6, 6e5, 6e6), "CRS")],
)
def test_invalid_area_is_rejected(tmp_path, geometry, message):
    with pytest.raises(TableError, match=message):
        read_search_area(write_area(tmp_path / "area.geojson", geometry, 4326))


def test_catalog_names_resolve_to_urls():
    assert ReadOptions().catalog_url == "https://earth-search.aws.element84.com/v1"
    for options in {"catalog": "catalog.json"}, {"max_cloud": 101}, {"collection": " "}:
        with pytest.raises(OptionError):
            ReadOptions(**options)


def test_planetary_computer_token_is_cached_until_expiry(monkeypatch):
    requested_urls, expiry_years = [], iter((2000, 2999))

    def issue_token(url):
        requested_urls.append(url)
        year = next(expiry_years)
        return {"token": f"sig={year}", "msft:expiry": f"{year}-01-01T00:00:00Z"}

    monkeypatch.setattr(signing, "download_json", issue_token)
    monkeypatch.setattr(signing, "_tokens", {})
    signer = signing.PlanetaryComputerSigner(ReadOptions(catalog="planetary-computer").catalog_url)
    url = "https://sentinel2l2a01.blob.core.windows.net/sentinel2-l2/33/B04.tif"

    signed_urls = [signer(f"{url}?sig=old") for _ in range(3)]

    assert signed_urls == [f"{url}?sig={year}" for year in (2000, 2999, 2999)]
    endpoint = "https://planetarycomputer.microsoft.com/api/sas/v1/token"
    assert requested_urls == [f"{endpoint}/sentinel2l2a01/sentinel2-l2"] * 2
    assert signer("https://example.com/a/b/c.tif") == "https://example.com/a/b/c.tif"
