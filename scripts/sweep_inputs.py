"""Run `rsclass classify` with no options on every test input, and check each outcome.

Writes the maps, and contact sheets of their figures, into an output directory.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from PIL import Image

SHARED = Path(__file__).resolve().parents[2] / "shared"
SIX, FOUR = "blue green red nir swir1 swir2", "blue green red nir"
RGB, NAIP = "red green blue", "red green blue nir"


class ExpectedMap(NamedTuple):
    bands: str | int  # the roles, or the band count if no role is known
    mapped: tuple[float, float] = (1, 1)  # min and max fraction of the pixels with data
    covers: str = ""  # that must be among the classes


# A pattern under data/, and the expected map or error text. The first match applies.
EXPECTED: dict[str, ExpectedMap | str] = {
    "products/LC08_L1GT_*": ExpectedMap(SIX, (0.05, 0.15)),
    "products/LC08_L2SP_008059_*": ExpectedMap(SIX, (0.05, 0.15), "trees"),
    "products/LC08_L2SP_098084_*": ExpectedMap(SIX, (0.05, 0.15)),
    "products/LC08_L2SP_005009_*": ExpectedMap(SIX, (0.3, 0.5), "snow"),
    "products/LC08_L1TP_016037_*": ExpectedMap(SIX, (0.5, 0.7), "water,trees"),
    "products/L*_195025_*": ExpectedMap(SIX),
    "products/LC09_L1TP_tar": ExpectedMap(SIX, (0.95, 1)),
    "products/LE07_L1TP_107068_*": ExpectedMap(SIX, (0.8, 0.95), "water"),
    "products/LT05_*": ExpectedMap(SIX, (0.75, 0.9), "trees"),
    "products/S2A_29RKH_*": ExpectedMap(SIX, (0.95, 0.97), "bare"),
    "products/S2A_L1C_*": ExpectedMap(SIX, covers="trees"),
    "products/S2A_L2A_N0400_safe": ExpectedMap("blue green red nir08 swir1 swir2", (0.25, 0.35)),
    "products/S2_safe_metadata_only": "4 scenes",
    "products/S2_safe_metadata_only/*": "only metadata",
    "products/landsat_mtl_samples": "8 scenes",
    "products/landsat_mtl_samples/*": "only metadata",
    "products/naip": "6 scenes",
    "products/naip/*": ExpectedMap(NAIP),
    "scenes/S2B_L2A_T48QUE_20200223": ExpectedMap(SIX, covers="water,low vegetation"),
    "scenes/S2_adjacent_tiles_two_dates": "6 scenes",
    "scenes/S2_adjacent_tiles_two_dates/*0818*": ExpectedMap(FOUR, (0.4, 0.5)),
    "scenes/S2_adjacent_tiles_two_dates/*": ExpectedMap(FOUR, (0.97, 1), "trees"),
    "scenes/olinda_landsat7": ExpectedMap(6),
    "scenes/pennsylvania_landsat7_two_dates": "2 scenes",
    "scenes/pennsylvania_landsat7_two_dates/*": ExpectedMap(SIX),
    "awkward/derived_from_olinda/complex.tif": "complex",
    "awkward/derived_from_olinda/*.[tdij][iamp][ftg2]": ExpectedMap(6),
    "awkward/derived_from_olinda/*.hdr": ExpectedMap(6),
    "awkward/geowombat_netcdf/*": ExpectedMap("blue green nir red swir1 swir2"),
    "awkward/mixed_dtype_band_files": ExpectedMap(6),
    "awkward/rasterio/RGB.nc": ExpectedMap(3),
    "awkward/rasterio/float_*": ExpectedMap(1),
    "awkward/rasterio/rotated.tif": ExpectedMap(1),
    "awkward/rasterio/rgb1_fake_nir_epsg3857.tif": ExpectedMap(1),
    "awkward/rasterio/*.[tvj][irp][ftg]": ExpectedMap(RGB),
    "awkward/rioxarray/cint16.tif": "complex",
    "awkward/rioxarray/*.tif": ExpectedMap(1),
    "awkward/stars/geomatrix.tif": ExpectedMap(1),
    "awkward/stars/lc.tif": "class codes",
    "awkward/stars/reduced.nc": "sst, anom, err, ice",
    "awkward/derived_from_olinda": "scenes",
    "awkward/rasterio": "scenes",
}


def find_faults(source: Path, output: Path, expected: ExpectedMap | str) -> list[str]:
    command = [sys.executable, "-m", "rsclass", "classify", source, "-o", output]
    process = subprocess.run([*command, "--json", "--overwrite"], capture_output=True, text=True)
    if isinstance(expected, str):
        is_rejected = (
            process.returncode == 1
            and process.stderr.count("\n") == 1
            and expected in process.stderr
        )
        return [] if is_rejected and not output.exists() else [f"not rejected: {process.stderr}"]
    if process.returncode:
        return [process.stderr]
    result = json.loads(process.stdout)
    ground = {category: amount["pixels"] for category, amount in result["ground"].items()}
    mapped_fraction = ground["mapped"] / (ground["mapped"] + ground["cloud"])
    bands = " ".join(result["bands"]) if isinstance(expected.bands, str) else len(result["bands"])
    covers = {entry["cover"] for entry in result["classes"]}
    with rasterio.open(output) as written:
        labels = written.read(1)
    checks = {
        f"bands are {bands}": bands == expected.bands,
        f"{mapped_fraction:.0%} is mapped": expected.mapped[0]
        <= mapped_fraction
        <= expected.mapped[1],
        f"covers are {covers}": covers >= set(filter(None, expected.covers.split(","))),
        "the pixel counts do not sum to the map size": sum(ground.values()) == labels.size,
        "the mapped pixel count differs from the summary": np.count_nonzero(labels)
        == ground["mapped"],
        "the georeferencing differs": has_same_georeferencing(source, output),
    }
    return [fault for fault, passed in checks.items() if not passed]


def has_same_georeferencing(source: Path, output: Path) -> bool:
    """Compare with GDAL's reading of the input, or of a product's green band."""
    if source.is_dir():
        source = next(source.rglob("*B*3*.[tTj][iIp][fF2]"), source)
    if source.is_dir() or source.suffix in (".nc", ".hdr"):
        return True
    with rasterio.open(source) as original, rasterio.open(output) as written:
        points = [[(p.row, p.col, p.x, p.y) for p in each.gcps[0]] for each in (original, written)]
        return (
            original.shape == written.shape
            and original.transform.almost_equals(written.transform)
            and bool(original.crs or original.gcps[1]) == bool(written.crs or written.gcps[1])
            and np.allclose(*points)
            and bool(original.rpcs) == bool(written.rpcs)
        )


def write_contact_sheets(figures: list[Path], output_directory: Path, side: int = 500) -> None:
    for start in range(0, len(figures), 20):
        sheet = Image.new("RGB", (4 * side, 5 * side * 3 // 4), "white")
        for index, path in enumerate(figures[start : start + 20]):
            with Image.open(path) as figure:
                thumbnail = figure.convert("RGB")
            thumbnail.thumbnail((side, side * 3 // 4))
            sheet.paste(thumbnail, (index % 4 * side, index // 4 * side * 3 // 4))
        sheet.save(output_directory / f"sheet{start // 20 + 1}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--shared", type=Path, default=SHARED)
    arguments = parser.parse_args()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    data, inputs = arguments.shared / "data", {}
    for pattern, expected in EXPECTED.items():
        for source in sorted(data.glob(pattern)) or [data / pattern]:
            inputs.setdefault(source, expected)
    failure_count, figures = 0, []
    for number, (source, expected) in enumerate(inputs.items()):
        output = arguments.output_directory / f"{number:02}_{source.stem}.tif"
        faults = find_faults(source, output, expected)
        failure_count += bool(faults)
        figures += filter(Path.exists, [output.with_suffix(".png")])
        print("FAIL" if faults else "ok  ", source.relative_to(data), *faults, flush=True)
    write_contact_sheets(figures, arguments.output_directory)
    print(f"{len(inputs) - failure_count} of {len(inputs)} inputs had the expected outcome.")
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
