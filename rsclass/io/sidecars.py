"""The names of the sidecar files that accompany a map."""

from pathlib import Path

_ATTRIBUTE_TABLE_SUFFIX = ".aux.xml"

# GDAL appends these to the complete file name of a raster.
GDAL_SIDECAR_SUFFIXES = (_ATTRIBUTE_TABLE_SUFFIX, ".ovr", ".msk")
# By file type. These replace the map's suffix. The keys are stored in the RSCLASS_FILES tag.
SIDECAR_SUFFIXES = {
    "style": ".qml",
    "legend": ".legend.csv",
    "model": ".model.json",
    "figure": ".png",
    "distance": ".distance.tif",
    "confidence": ".confidence.tif",
    "magnitude": ".magnitude.tif",
    "matrix": ".matrix.csv",
    "image": ".image.tif",
    "report": ".html",
    "sweep": ".k.png",  # the plot of scores against k, for -k auto
}
# The band descriptions of the sidecars that are float32 rasters on the map's grid.
LAYER_DESCRIPTIONS = {
    "distance": "distance to the cluster centre",
    "confidence": "probability that the class is correct",
    "magnitude": "change magnitude",
}
RASTER_SIDECAR_TYPES = (*LAYER_DESCRIPTIONS, "image")
SIDECAR_TYPES = ("table", *SIDECAR_SUFFIXES)


def get_sidecar_path(map_path: Path, file_type: str) -> Path:
    """Return the path of a map's sidecar. `file_type` is one of SIDECAR_TYPES."""
    if file_type == "table":
        return Path(f"{map_path}{_ATTRIBUTE_TABLE_SUFFIX}")
    return map_path.with_suffix(SIDECAR_SUFFIXES[file_type])


def list_sidecar_paths(map_path: Path) -> list[Path]:
    """Return the path of every file that may have been written with a map."""
    return [get_sidecar_path(map_path, file_type) for file_type in SIDECAR_TYPES]
