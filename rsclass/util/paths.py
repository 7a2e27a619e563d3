"""The type of a path argument, and the path of a DataArray's temporary copy."""

from os import PathLike

StrPath = str | PathLike[str]

TEMPORARY_RASTER_PREFIX, TEMPORARY_RASTER_NAME = "rsclass-array-", "DataArray.tif"
