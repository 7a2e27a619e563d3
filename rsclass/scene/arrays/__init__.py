"""Scenes over NumPy, dask and xarray data."""

ARRAY_LABEL = "the array"  # replaces the path in messages
