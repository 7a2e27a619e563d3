"""Zones on a map's grid, and the area of each class in them."""
