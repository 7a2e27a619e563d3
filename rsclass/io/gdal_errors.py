"""The base class of the GDAL errors that rasterio raises.

rasterio has no public name for it, and it does not derive from RasterioError, so the private import
is necessary. It is confined to this module.
"""

from rasterio._err import CPLE_BaseError

__all__ = ["CPLE_BaseError"]
