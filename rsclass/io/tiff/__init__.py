"""Reading and writing TIFF blocks without GDAL."""
