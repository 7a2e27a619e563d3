"""SNAP's BEAM-DIMAP format: name.dim, with one ENVI file for each band in name.data."""

import os
from dataclasses import replace
from xml.etree.ElementTree import Element

from rsclass.bands.roles import convert_to_nanometres, create_band
from rsclass.errors import SceneError
from rsclass.io.filesystem import FileSystem
from rsclass.io.paths import get_base_name
from rsclass.io.raster import Raster
from rsclass.options import ReadOptions
from rsclass.scene.clouds import QualityBand
from rsclass.scene.contents import FileGroup, Layer, SceneContents
from rsclass.scene.dates import find_date
from rsclass.scene.filenames import FilenameMatch, FileType, get_directory, get_natural_sort_key
from rsclass.scene.products.common import parse_number, parse_xml

_SCL_BAND_NAME = "quality_scene_classification"


def match_snap_filename(path: str) -> FilenameMatch | None:
    stem, extension = os.path.splitext(get_base_name(path))
    if extension.lower() != ".dim" or stem.lower() == "metadata":  # GDAL reads SPOT's METADATA.DIM
        return None
    return FilenameMatch("snap", get_directory(path), stem, FileType.METADATA)


def get_snap_data_directory(path: str) -> str | None:
    """Return the directory of the bands if `path` is a .dim file."""
    return os.path.splitext(path)[0] + ".data" if match_snap_filename(path) else None


def read_snap(store: FileSystem, group: FileGroup, options: ReadOptions) -> SceneContents:
    dim_path = group.paths[0]
    label, directory = store.get_label(dim_path), get_snap_data_directory(dim_path) or ""
    root = parse_xml(label, store.read(dim_path))
    reference = root.find("Data_Access/Data_File/DATA_FILE_PATH")
    if reference is not None and not store.list_directory(directory)[0]:  # a renamed .dim file
        name = get_base_name(os.path.dirname(reference.get("href", "")))
        directory = store.join_path(os.path.dirname(dim_path), name) if name else directory
    paths = {
        get_base_name(path).removesuffix(".img"): path
        for path in sorted(store.list_directory(directory)[0], key=get_natural_sort_key)
        if path.endswith(".img")
    }
    quality = []
    if scl_path := paths.pop(_SCL_BAND_NAME, None):
        quality = [QualityBand(Raster(store.get_location(scl_path)), "SCL")]
    # A virtual band is an expression, and has no file.
    infos = {info.findtext("BAND_NAME", ""): info for info in root.iter("Spectral_Band_Info")}
    names = [name for name in infos if name in paths] or list(paths)
    if not names:
        raise SceneError(
            f"{label}: {get_base_name(directory)} is missing or has no bands. Copy that directory "
            "together with the .dim file."
        )
    layers = [
        _create_layer(label, name, Raster(store.get_location(paths[name])), infos.get(name))
        for name in names
    ]
    # SNAP stores angles, masks and indices as bands too, but without a wavelength.
    spectral_layers = [layer for layer in layers if layer.band.wavelength]
    requested_names = set(map(str, options.bands or ()))
    if len(spectral_layers) > 1:
        layers = spectral_layers + [
            layer
            for layer in layers
            if not layer.band.wavelength and layer.band.name in requested_names
        ]
    return SceneContents(layers, quality, date=find_date(group.name))


def _create_layer(label: str, name: str, raster: Raster, info: Element | None) -> Layer:
    """Describe a band by its Spectral_Band_Info element, or else by its ENVI header."""
    band = create_band(name, 0, get_base_name(label))
    if info is None:
        stored_band = raster.header.bands[0]
        return Layer(
            replace(band, wavelength=stored_band.wavelength).with_scaling_from(stored_band), raster
        )

    def get_number(tag: str, default: float) -> float:
        return parse_number(label, tag, info.findtext(tag, default))

    band = replace(band, wavelength=convert_to_nanometres(get_number("BAND_WAVELEN", 0), "nm"))
    scale, offset = get_number("SCALING_FACTOR", 1), get_number("SCALING_OFFSET", 0)
    if scale > 0 and (scale, offset) != (1, 0):
        band = replace(band, scale=scale, offset=offset, scale_source=get_base_name(label))
    has_fill = info.findtext("NO_DATA_VALUE_USED") == "true"
    is_nan = info.findtext("NO_DATA_VALUE") == "NaN"  # which is always nodata
    return Layer(
        band, raster, fill=get_number("NO_DATA_VALUE", 0) if has_fill and not is_nan else None
    )
