"""Convert a class raster to polygons."""
