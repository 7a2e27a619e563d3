"""Writers of small synthetic products, and helpers that read scenes."""

import json

import numpy as np
import pytest
from affine import Affine
from rasterio.windows import Window

from rsclass.options import ReadOptions
from rsclass.scene import Status, open_scene
from tests.rasters import write_raster

LEVEL2_ID = "LC08_L2SP_195025_20200707_20200912_02_T1"
LEVEL1_ID = "LC09_L1TP_195025_20220707_20220912_02_T1"
SAFE_NAME = "S2A_MSIL2A_20221005T115411_N0400_R023_T33UVP_20221005T164454.SAFE"
QA_CLEAR = 0b1000000
SENTINEL2_RESOLUTIONS = {
    "B02": 10,
    "B03": 10,
    "B04": 10,
    "B08": 10,
    "B05": 20,
    "B8A": 20,
    "B11": 20,
    "B12": 20,
}
# The reference scene has 4 x 4 equal pixels, and a cloud in its last row.
REFLECTANCES = {"blue": 0.03, "green": 0.05, "red": 0.04, "nir": 0.3, "swir1": 0.16, "swir2": 0.09}
MSI_BANDS = ("B2", "B3", "B4", "B8", "B11", "B12")
JP2_PROFILE = {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}


def open_test_scene(paths, **options):
    return open_scene(paths, ReadOptions(**options))


def read_scene(scene):
    return scene.read(Window(0, 0, scene.grid.width, scene.grid.height))


def read_scene_in_tiles(scene, tile_height, tile_width):
    """Return the same arrays as `read_scene`, assembled from windows."""
    values = np.zeros((len(scene.bands), *scene.grid.shape), scene.dtype)
    status = np.zeros(scene.grid.shape, np.uint8)
    for window in scene.grid.iter_windows(tile_height, tile_width):
        values[:, *window.toslices()], status[window.toslices()] = scene.read(window)
    return values, status


def get_band_labels(scene):
    return [band.label for band in scene.bands]


def read_physical_value(scene, role, row=0, column=0):
    index = get_band_labels(scene).index(role)
    band = scene.bands[index]
    return read_scene(scene).values[index, row, column] * band.scale + band.offset


def make_transform_profile(size):
    return {"transform": Affine(size, 0, 500_000, 0, -size, 5_000_000)}


def format_mtl(groups, root="LANDSAT_METADATA_FILE"):
    lines = [f"GROUP = {root}"]
    for name, values in groups.items():
        lines += [f"GROUP = {name}", *(f"  {key} = {value}" for key, value in values.items())]
        lines.append(f"END_GROUP = {name}")
    return "\n".join([*lines, f"END_GROUP = {root}", "END", ""])


def repeat_for_bands(**factors):
    return {
        f"{key}_BAND_{number}": value for key, value in factors.items() for number in range(1, 12)
    }


LEVEL1_GROUPS = {
    "IMAGE_ATTRIBUTES": {"SUN_ELEVATION": 30, "DATE_ACQUIRED": "2020-07-07"},
    "LEVEL1_RADIOMETRIC_RESCALING": repeat_for_bands(
        REFLECTANCE_MULT=2e-5, REFLECTANCE_ADD=-0.1, RADIANCE_MULT=0.01, RADIANCE_ADD=-5
    ),
}
LEVEL2_GROUPS = {
    "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS": repeat_for_bands(
        REFLECTANCE_MULT=2.75e-5, REFLECTANCE_ADD=-0.2
    ),
    **LEVEL1_GROUPS,
}


def make_band_pixels(seed, first_value, size, dtype="uint16"):
    """Return random values from 1 to 1.5 times `first_value`, the value of the first pixel."""
    pixels = first_value + np.random.default_rng(seed).integers(0, first_value // 2, (size, size))
    pixels[0, 0] = first_value
    return pixels.astype(dtype)


def write_landsat_product(
    directory, name=LEVEL2_ID, bands=None, groups=LEVEL2_GROUPS, quality=None, first_value=10_000
):
    """Write 20 x 20 pixels, of which the last row is fill. `quality` is (file suffix, pixels)."""
    directory.mkdir(exist_ok=True)
    for seed, band in enumerate(bands or [*(f"SR_B{number}" for number in range(1, 8)), "ST_B10"]):
        pixels = make_band_pixels(seed, first_value, 20)
        pixels[-1] = 0
        write_raster(directory / f"{name}_{band}.TIF", pixels, compress="deflate")
    if groups:
        (directory / f"{name}_MTL.txt").write_text(format_mtl(groups))
    if quality:
        write_raster(directory / f"{name}_{quality[0]}.TIF", quality[1])
    return directory


def make_quality_flags(*first_row, background=QA_CLEAR, size=20, dtype="uint16"):
    pixels = np.full((size, size), background, dtype)
    pixels[0, : len(first_row)] = first_row
    return pixels


def format_product_xml(offset=-1000, level="2A"):
    prefix = "BOA" if level == "2A" else "RADIO"
    tag = "BOA_QUANTIFICATION_VALUE" if level == "2A" else "QUANTIFICATION_VALUE"
    offsets = "".join(
        f'<{prefix}_ADD_OFFSET band_id="{index}">{offset}</{prefix}_ADD_OFFSET>'
        for index in range(13)
    )
    return (
        f'<n1:Level-{level}_User_Product xmlns:n1="urn:psd"><n1:General_Info>'
        f"<PRODUCT_START_TIME>2022-10-05T11:54:11Z</PRODUCT_START_TIME><{tag}>10000</{tag}>"
        f"{offsets if offset else ''}</n1:General_Info></n1:Level-{level}_User_Product>"
    )


def write_safe_product(directory, offset=-1000, first_value=1500, scl=None):
    """Write 24 x 24 pixels at 10 m. The red band starts with `first_value`, 900 and 0."""
    root = directory / SAFE_NAME
    images = {
        band: make_band_pixels(index, first_value, 240 // resolution)
        for index, (band, resolution) in enumerate(SENTINEL2_RESOLUTIONS.items())
    }
    images["B04"][0, 1:3] = 900, 0
    images["SCL"] = make_quality_flags(background=4, size=12, dtype="uint8") if scl is None else scl
    for band, pixels in images.items():
        resolution = 240 // len(pixels)
        image_directory = root / "GRANULE" / "L2A_T33UVP" / "IMG_DATA" / f"R{resolution}m"
        image_directory.mkdir(parents=True, exist_ok=True)
        path = image_directory / f"T33UVP_20221005T115411_{band}_{resolution}m.jp2"
        write_raster(path, pixels, **JP2_PROFILE, **make_transform_profile(resolution))
    (root / "MTD_MSIL2A.xml").write_text(format_product_xml(offset))
    return root


def write_sentinel2_bands(directory, first_value, bands=tuple(SENTINEL2_RESOLUTIONS)):
    directory.mkdir(exist_ok=True)
    for seed, band in enumerate(bands):
        resolution = SENTINEL2_RESOLUTIONS[band]
        pixels = make_band_pixels(seed, first_value, 240 // resolution)
        write_raster(directory / f"{band}.tif", pixels, **make_transform_profile(resolution))
    return directory


def write_stac_item(path, assets, **properties):
    entries = {
        key: {"href": asset} if isinstance(asset, str) else asset for key, asset in assets.items()
    }
    properties = {"datetime": "2023-08-15T09:58:11Z", **properties}
    item = {"type": "Feature", "id": "item", "properties": properties, "assets": entries}
    path.write_text(json.dumps({"stac_version": "1.0.0", **item}))
    return path


def make_stored_values(reflectance, scale=1e-4, offset=0, dtype="uint16"):
    value = (reflectance - offset) / scale
    return np.full((4, 4), value if dtype == "float32" else round(value), dtype)


def make_cloud_flags(clear, cloud, dtype="uint8"):
    return np.array([[clear] * 4] * 3 + [[cloud] * 4], dtype)


def write_reference_bands(directory, name, bands, scale=1e-4, offset=0, dtype="uint16", **profile):
    """Write the reference scene to the files `name.format(band)`."""
    directory.mkdir(exist_ok=True)
    for band, reflectance in zip(bands, REFLECTANCES.values()):
        pixels = make_stored_values(reflectance, scale, offset, dtype)
        write_raster(directory / name.format(band), pixels, **profile)


def assert_reference_scene(source, is_masked=True, band_count=6, date="2020-07-07"):
    scene = open_test_scene(source)
    actual = {
        label.replace("nir08", "nir"): read_physical_value(scene, label)
        for label in get_band_labels(scene)
    }
    assert actual == pytest.approx(dict(list(REFLECTANCES.items())[:band_count]), abs=1e-4)
    last_status = Status.CLOUD if is_masked else Status.VALID
    assert read_scene(scene).status[:, 0].tolist() == [Status.VALID] * 3 + [last_status]
    assert scene.date == date


def write_zarr_array(directory, pixels, **attributes):
    directory.mkdir(parents=True)
    (directory.parent / ".zgroup").write_text('{"zarr_format": 2}')
    metadata = {"zarr_format": 2, "shape": pixels.shape, "chunks": pixels.shape, "order": "C"}
    metadata |= {"dtype": pixels.dtype.str, "compressor": None, "fill_value": 0, "filters": None}
    (directory / ".zarray").write_text(json.dumps(metadata))
    dimensions = ["y", "x"] if pixels.ndim == 2 else [directory.name]
    (directory / ".zattrs").write_text(json.dumps({"_ARRAY_DIMENSIONS": dimensions, **attributes}))
    (directory / ".".join("0" * pixels.ndim)).write_bytes(pixels.tobytes())


def write_eopf_store(root):
    reflectance = root / "measurements/reflectance/r10m"
    classification = root / "conditions/mask/l2a_classification/r10m"
    for band, value in zip(MSI_BANDS, REFLECTANCES.values()):
        pixels = make_stored_values(value, offset=-0.1)
        write_zarr_array(
            reflectance / f"b{band[1:]:0>2}", pixels, scale_factor=1e-4, add_offset=-0.1
        )
    write_zarr_array(classification / "scl", make_cloud_flags(4, 9))
    for group in (reflectance, classification):
        write_zarr_array(group / "x", 500_005 + 10.0 * np.arange(4))
        write_zarr_array(group / "y", 4_999_995 - 10.0 * np.arange(4))
    (root / ".zattrs").write_text('{"other_metadata": {"horizontal_CRS_code": "EPSG:32633"}}')
    metadata = {
        path.relative_to(root).as_posix(): json.loads(path.read_text())
        for path in root.rglob(".z*")
    }
    (root / ".zmetadata").write_text(
        json.dumps({"zarr_consolidated_format": 1, "metadata": metadata})
    )
    return root
