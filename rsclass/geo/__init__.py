"""Grids, ground area, and reprojecting and rasterising geometries."""
