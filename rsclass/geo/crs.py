"""Parse coordinate reference systems."""

from functools import lru_cache

from rasterio.crs import CRS


@lru_cache(256)
def parse_crs(wkt: str) -> CRS:
    """Parse WKT, with a cache: a batch has few CRSs, and parsing one is as slow as a tile."""
    return CRS.from_wkt(wkt)
