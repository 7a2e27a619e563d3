"""Streaming filters for class maps. A stripe is a full-width block of rows, taken top to bottom.

Each filter gives the same result as on the complete map, for any stripe height.
"""
