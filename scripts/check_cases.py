"""Check that each imagery case, opened with no option, gives the pixels and covers of plain/."""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio

import rsclass

CASES = Path(__file__).resolve().parents[2] / "shared" / "data" / "cases"
NOT_IMAGERY = ("plain", "points", "tables")
OTHER_PIXELS = ("jpeg_collar", "mss_missing_band")  # these only have to open with band roles
DIGITAL_NUMBERS = ("cbers_band_files", "worldview_delivery", "two_fills")  # they declare no scale
# Their bottom rows are cloud or fill.
MASKED = (
    *("earth_engine_landsat8", "earth_engine_sentinel2", "landsat_clipped", "hls_subset"),
    *("planet_composite", "planet_heavy_haze", "copernicus_browser_data_mask", "two_fills"),
    *("theia_product", "eopf_zarr"),
)
MASKED_ROW_COUNT = 16
MAX_REFLECTANCE_ERROR = 0.002
MIN_AGREEMENT = 0.85  # with plain/ restricted to the same band roles


def read_covers(path: Path, output: Path, bands: list[str] | None = None) -> np.ndarray:
    result = rsclass.classify(path, output, bands=bands, overwrite=True)
    covers = np.zeros(256, int)
    for entry in result.model.legend:
        covers[entry.value] = entry.cover
    with rasterio.open(output) as dataset:
        return covers[dataset.read(1)]


def check_scene(case: str, path: Path, plain_path: Path, output: Path) -> tuple[bool, str]:
    """Return whether the scene is read correctly, and the measurements."""
    scene, plain = rsclass.open_scene(path), rsclass.open_scene(plain_path)
    indices = {band.role: index for index, band in enumerate(scene.bands)}
    if case in OTHER_PIXELS:
        return None not in indices, "has band roles"
    if "nir" not in indices and "nir08" in indices:
        indices["nir"] = indices["nir08"]
    roles = [band.label for band in plain.bands if band.role in indices]
    if len(roles) < 4:
        return False, f"has only the roles {roles}"
    actual = scene.to_xarray().values[[indices[role] for role in roles]]
    expected = rsclass.open_scene(plain_path, bands=roles).to_xarray().values
    is_valid = np.ones(expected.shape[1:], bool)
    is_valid[-MASKED_ROW_COUNT:] = case not in MASKED
    if not np.array_equal(np.isfinite(actual[0]), is_valid):
        return False, f"maps {np.isfinite(actual[0]).sum()} pixels; expected {is_valid.sum()}"
    if case in DIGITAL_NUMBERS:
        actual *= expected[:, is_valid].mean() / actual[:, is_valid].mean()
    # Some products store swir at 20 m, so 2 x 2 means are compared. plain/ has no B8A.
    differences = (actual - expected)[:, is_valid[:, 0]]
    block_means = differences.reshape(len(roles), -1, 2, actual.shape[2] // 2, 2).mean((2, 4))
    is_comparable = [scene.bands[indices[role]].role == role for role in roles]
    error = np.abs(block_means[is_comparable]).mean((1, 2)).max()
    is_equal = read_covers(path, output) == read_covers(plain_path, output, roles)
    agreement = is_equal[is_valid].mean()
    is_correct = error <= MAX_REFLECTANCE_ERROR and agreement >= MIN_AGREEMENT
    return is_correct, f"reflectance error {error:.4f}, cover agreement {agreement:.1%}"


def list_inputs(directory: Path) -> list[Path]:
    if directory.name.startswith("batch_"):
        return sorted(directory.iterdir())
    return [*directory.glob("item.json"), *directory.glob("*.zarr")] or [directory]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", type=Path, default=CASES)
    cases = parser.parse_args().cases
    logging.getLogger("rsclass").setLevel(logging.ERROR)
    failure_count = 0
    with tempfile.TemporaryDirectory() as output_directory:
        output = Path(output_directory, "map.tif")
        for directory in sorted(cases.iterdir()):
            for path in [] if directory.name in NOT_IMAGERY else list_inputs(directory):
                try:
                    is_correct, text = check_scene(directory.name, path, cases / "plain", output)
                except rsclass.RsclassError as error:
                    is_correct, text = False, str(error)
                failure_count += not is_correct
                print(f"{'ok' if is_correct else 'FAIL':<5}{path.relative_to(cases)}: {text}")
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())
