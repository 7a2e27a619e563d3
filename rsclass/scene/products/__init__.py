"""Readers that convert the files of a product into SceneContents. See `registry`."""
