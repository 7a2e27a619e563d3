"""Paths, archives, rasters, vectors and tables."""
