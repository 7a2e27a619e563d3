"""Catalogue searches against tests/stac_server.py. Every search names its loopback catalogue."""

import json
import logging
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.warp import transform_geom

import rsclass
from rsclass.errors import OptionError, SceneError
from tests.commands import get_error_line, run_command, snapshot_directory
from tests.products import read_scene
from tests.rasters import UTM, read_band, write_raster

TESTS_DIRECTORY = Path(__file__).parent.parent
BAND_VALUES = {"B02": 300, "B03": 500, "B04": 400, "B08": 3000}
DATES = "2023-06/2023-08"


def make_polygon(left, top, right, bottom):
    """Return GeoJSON in degrees for a box in pixels."""
    box = shapely.box(*(UTM["transform"] @ (left, bottom)), *(UTM["transform"] @ (right, top)))
    return dict(transform_geom(UTM["crs"], "EPSG:4326", box.__geo_interface__))


class StacServer:
    def __init__(self, directory, origin):
        self.directory, self.origin, self.items = directory, origin, []
        self.aoi = directory / "aoi.geojson"
        self.aoi.write_text(json.dumps(make_polygon(8, 8, 56, 56)))
        self.keywords = {"aoi": self.aoi, "dates": DATES, "catalog": f"{origin}/api/stac/v1"}
        self.arguments = [f"--{name}={value}" for name, value in self.keywords.items()]
        self.set_token_generation(1)
        self.configure()

    def configure(self, **settings):
        (self.directory / "catalog.json").write_text(json.dumps({"items": self.items, **settings}))

    def set_token_generation(self, generation):
        (self.directory / "token.txt").write_text(str(generation))

    def add_item(self, date, cloud=0, sequence=0, columns=(0, 64), size=64, **options):
        """Write a forest whose right half is as dark as water in nir if `is_flooded`."""
        item_id = f"S2A_33TWL_{date.replace('-', '')}_{sequence}_L2A"
        path = f"{options.get('prefix', 'public')}/{item_id}"
        (self.directory / path).mkdir(parents=True)
        generator, bands = np.random.default_rng(len(self.items)), {}
        for key, value in BAND_VALUES.items():
            bands[key] = (value + generator.integers(0, 90, (size, size))).astype("uint16")
        if options.get("is_flooded"):
            bands["B08"][:, 32:] //= 20
        bands["SCL"] = np.full((size, size), 4, "uint8")
        for key, pixels in bands.items():
            pixels[:, : columns[0]] = pixels[:, columns[1] :] = 0
            profile = {"tiled": True, "compress": "deflate", "zlevel": 1}
            write_raster(self.directory / path / f"{key}.tif", pixels, **profile)
        properties = {"datetime": f"{date}T10:00:00Z", "eo:cloud_cover": cloud}
        self.items.append(
            {
                "type": "Feature",
                "id": item_id,
                "geometry": make_polygon(columns[0], 0, columns[1], size),
                "properties": properties | {"earthsearch:boa_offset_applied": True},
                "assets": {key: {"href": f"{self.origin}/{path}/{key}.tif"} for key in bands},
            }
        )
        self.configure()
        return item_id

    def open_scene(self, **overrides):
        return rsclass.open_scene(None, **self.keywords | overrides)

    def list_requests(self):
        return list(map(json.loads, (self.directory / "requests.log").read_text().splitlines()))

    def list_read_items(self):
        return {path.split("/")[-2] for _, path, _ in self.list_requests() if path.endswith(".tif")}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (directory := tmp_path / "server").mkdir()
    command = [sys.executable, "-I", TESTS_DIRECTORY / "stac_server.py"]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE) as process:
        yield StacServer(directory, f"http://127.0.0.1:{int(process.stdout.readline())}")
        process.terminate()


@pytest.mark.parametrize("method", ["POST", "GET"])
def test_search_survives_paging_rate_limit_ignored_filters_and_duplicates(server, tmp_path, method):
    server.add_item("2023-06-01", cloud=95)
    server.add_item("2022-06-01")
    server.add_item("2023-07-01")  # reprocessed as sequence 1
    expected = {
        server.add_item("2023-07-01", cloud=1, sequence=1),
        server.add_item("2023-08-31", columns=(0, 30)),  # complementary datastrips
        server.add_item("2023-08-31", columns=(30, 64), sequence=1),
    }
    server.items += [server.items[-1], {"id": "malformed", "assets": {}}]
    server.configure(method=method)
    (server.directory / "search.faults").write_text("429 none 429 503")

    result = run_command("classify", *server.arguments, "-k", 2, "-o", tmp_path / "map.tif")

    assert server.list_read_items() == expected
    assert "Selected 3 of 4 scenes, 2023-07-01 to 2023-08-31. Downloading about" in result.stderr
    assert "Skipped 1 item" in result.stderr
    assert np.count_nonzero(read_band(tmp_path / "map.tif")) == 48 * 48
    searches = [query for _, path, query in server.list_requests() if path.endswith("search")]
    assert len(searches) == 4 + 1 + 3  # full pages, the empty last page, and retries
    assert "eo:cloud_cover" in str(searches[0]["query"])


def test_download_is_limited_to_windows_and_matches_estimate(server, caplog):
    server.add_item("2023-07-01", columns=(0, 1536), size=1536)
    with caplog.at_level(logging.INFO, "rsclass"):
        assert (read_scene(server.open_scene()).status == 0).sum() == 48 * 48
    lines = (server.directory / "sent.log").read_text().splitlines()
    sent_bytes = sum(int(line.split()[-1]) for line in lines)
    stored_bytes = sum(path.stat().st_size for path in server.directory.rglob("*.tif"))
    estimate = float(caplog.text.split("Downloading about ")[1].split()[0]) * 1e6
    assert sent_bytes < stored_bytes / 10
    assert estimate == pytest.approx(sent_bytes, rel=0.5)


@pytest.mark.parametrize("settings", [{"id": "microsoft-pc"}, {"is_presigned": True}])
def test_token_is_renewed_if_it_expires_between_opening_and_reading(server, settings):
    server.add_item("2023-07-01", columns=(0, 512), size=512, prefix="account/container")
    server.configure(**settings)
    scene = server.open_scene()
    server.set_token_generation(2)
    assert (read_scene(scene).status == 0).sum() == 48 * 48
    assert any(query.get("sig") == "Secret2" for *_, query in server.list_requests())
    if "id" in settings:
        assert b"Secret" not in pickle.dumps(scene)
        assert sum("/token/" in path for _, path, _ in server.list_requests()) == 2


def test_batch_maps_each_result_resumes_and_stores_no_secret(server, tmp_path):
    item_ids = [server.add_item(f"2023-07-0{day}", prefix="account/container") for day in (1, 6)]
    server.configure(id="microsoft-pc", api_key="SecretKey")
    catalog = f"--catalog={server.keywords['catalog']}?key=SecretKey"
    arguments = "batch", *server.arguments, catalog, "-k", 2, "-j", 1, "-o", tmp_path / "maps"
    output = run_command(*arguments, "--no-figure").output
    server.set_token_generation(2)
    output += run_command(*arguments, "--no-figure").output
    assert "2 of 2 scenes are already finished" in output
    assert sorted(path.stem for path in (tmp_path / "maps").glob("S2*.tif")) == item_ids
    contents = filter(None, snapshot_directory(tmp_path / "maps").values())
    assert b"Secret" not in b"".join([output.encode(), *contents])


def test_change_searches_both_date_ranges(server, tmp_path):
    server.add_item("2020-07-01")
    server.add_item("2023-07-01", is_flooded=True)
    server.aoi.write_text(json.dumps(make_polygon(0, 0, 40, 64)))
    options = server.arguments[0], server.arguments[2], "--no-report", "--no-figure"
    run_command("change", "2020-06/2020-08", DATES, *options, "-o", tmp_path / "change.tif")
    codes = read_band(tmp_path / "change.tif")
    is_changed = codes // 10 != codes % 10
    assert is_changed[:, 34:].mean() > 0.9 and not is_changed[:, :30].any()


def test_fit_replaces_unreadable_scene_with_next_clearest(server, caplog):
    item_ids = [server.add_item(f"2023-07-0{day}", cloud=day) for day in range(1, 6)]
    (server.directory / "public" / item_ids[0] / "B04.tif").unlink()
    assert len(rsclass.fit(None, k=2, **server.keywords).legend) == 2
    assert server.list_read_items() == set(item_ids[:4])
    assert "HTTP 404" in caplog.text


def test_partial_coverage_is_reported(server, caplog):
    server.add_item("2023-07-01", cloud=None, columns=(0, 21))
    server.open_scene()
    assert "cover only 27% of --aoi" in caplog.text.replace("`aoi`", "--aoi")


def test_empty_result_names_area_dates_and_filter(server, tmp_path):
    arguments = "classify", *server.arguments, "-o", tmp_path / "map.tif"
    assert "Try --collection with sentinel-2-l2a" in get_error_line(*arguments, "--collection=s2")
    server.add_item("2023-07-01", cloud=35)
    message = get_error_line(*arguments, "--max-cloud", 20)
    assert "aoi.geojson (longitude 15.003 to 15.021, latitude 45.138 to 45.151)" in message
    assert "--dates 2023-06-01/2023-08-31 and --max-cloud 20" in message
    assert "clearest of 1 scene has 35% cloud" in message


@pytest.mark.parametrize("settings", [{"matched": 6}, {"is_endless": True}])
def test_result_count_is_limited(server, monkeypatch, settings):
    monkeypatch.setattr("rsclass.scene.search.catalog.MAX_SEARCH_RESULTS", 5)
    server.add_item("2023-07-01")
    server.configure(**settings)
    with pytest.raises(SceneError, match="limit of 5 results"):
        server.open_scene()


def test_server_errors_name_the_cause(server):
    (server.directory / "search.faults").write_text("429 " * 3 + "400")
    with pytest.raises(SceneError, match="HTTP 400 Bad Request"):
        server.open_scene()
    with pytest.raises(SceneError, match="expected the landing page of a STAC API"):
        server.open_scene(catalog=f"{server.origin}/aoi.geojson")


def test_input_or_incomplete_options_start_no_search(server, tmp_path):
    path = write_raster(tmp_path / "a.tif", np.ones((4, 4), "uint8"), transform=Affine.scale(2))
    for source in path, []:
        with pytest.raises(OptionError, match="only to a search"):
            rsclass.open_scene(source, **server.keywords)
    with pytest.raises(OptionError, match="No input"):
        server.open_scene(dates=None)
    assert "--aoi and --dates" in get_error_line("fit", *server.arguments[1:], "-o", path, status=2)
    assert not (server.directory / "requests.log").exists()
