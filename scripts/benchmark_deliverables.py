"""Time areas against exactextract, and polygons against gdal_polygonize."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import rasterio
import shapely
import timing

ZONE_COUNT = 1000
EXACTEXTRACT_SCRIPT = """
import json, sys, exactextract, rasterio
with rasterio.open(sys.argv[1]) as dataset, open(sys.argv[2]) as file:
    zones = json.load(file)["features"]
    exactextract.exact_extract(dataset, zones, ["unique", "frac", "count"], strategy=sys.argv[3])
"""


def write_zones(map_path: Path) -> Path:
    """Write Voronoi cells of about 100 vertices each, which cover the map."""
    with rasterio.open(map_path) as source:
        extent, crs = shapely.box(*source.bounds), source.crs.to_string()
    seeds = np.random.default_rng(0).uniform(extent.bounds[:2], extent.bounds[2:], (ZONE_COUNT, 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.MultiPoint(seeds), extend_to=extent))
    cells = shapely.intersection(cells, extent)
    features = [
        {"type": "Feature", "properties": {"name": f"Zone {i}"}, "geometry": cell.__geo_interface__}
        for i, cell in enumerate(shapely.segmentize(cells, shapely.length(cells).mean() / 100))
    ]
    document = {"type": "FeatureCollection", "crs": {"type": "name", "properties": {"name": crs}}}
    path = map_path.with_name("zones.geojson")
    path.write_text(json.dumps(document | {"features": features}))
    return path


def main(work_directory: Path, run_count: int) -> None:
    scene = timing.make_scene(work_directory / "landsat.tif")
    source = work_directory / "deliverables" / "map.tif"
    timing.measure_command(timing.build_classify_command(scene, source, "--no-figure"))
    zones, options = write_zones(source), ["--overwrite", "-q", "-o"]
    areas = [*timing.RSCLASS, "areas", source, "--zones", zones, *options]
    commands: dict[str, timing.Command] = {
        f"areas, {ZONE_COUNT:,} zones": [*areas, source.with_name("areas.csv")],
        **{
            f"exactextract, {name}": [
                sys.executable,
                "-c",
                EXACTEXTRACT_SCRIPT,
                source,
                zones,
                name,
            ]
            for name in ("feature-sequential", "raster-sequential")
        },
    }
    costs = timing.compare_commands(commands, run_count)

    polygons = [*timing.RSCLASS, "polygons", source, *options, source.with_suffix(".gpkg")]
    costs |= timing.compare_commands({"polygons": polygons}, 1)
    if program := shutil.which("gdal_polygonize") or shutil.which("gdal_polygonize.py"):
        output = source.with_name("peer.gpkg")
        output.unlink(missing_ok=True)
        costs["gdal_polygonize"] = timing.measure_command([program, "-q", source, output])
    else:
        print("gdal_polygonize is not installed (Debian: gdal-bin), so it is skipped.")
    timing.print_header("The 7800 x 7800 cover map", "Seconds", "Peak MB")
    for name, cost in costs.items():
        timing.print_row(name, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}")
