import numpy as np
import pytest
import shapely
from affine import Affine
from rasterio.features import shapes
from rasterio.windows import Window

from rsclass.errors import DataError
from rsclass.geo.area import PixelAreas
from rsclass.geo.grid import Grid
from rsclass.vectorise import layout, tracer


def trace_polygons(codes, stripe_count=1, vertex_mode=layout.CORNERS):
    window, areas = Window(0, 0, *codes.shape[::-1]), PixelAreas(Grid(*codes.shape))
    patch_tracer = tracer.PatchTracer(window, areas, Affine.identity(), vertex_mode)
    stripes = np.array_split(codes, min(stripe_count, len(codes)))
    return [
        record
        for batch in patch_tracer.trace_stripes(stripes)
        for record in zip(shapely.from_wkb(batch.geometries.to_pylist()), batch.codes, batch.pixels)
    ]


def make_codes(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 45, 2)
    weights = rng.dirichlet(np.ones(rng.integers(2, 5)) * 2)
    return rng.choice(len(weights), shape, p=weights).astype(np.uint8) + np.uint8(seed % 2)


@pytest.mark.parametrize("seed", range(40))
def test_polygons_equal_gdal_polygons_and_are_valid(seed, monkeypatch):
    monkeypatch.setattr(tracer, "_BATCH_SIZE", 5)  # so that nodes are reused
    codes = make_codes(seed)

    records = trace_polygons(codes, stripe_count=seed % 5 + 1)

    expected = [(shapely.geometry.shape(shape), code) for shape, code in shapes(codes, codes > 0)]
    assert sorted((p.normalize().wkt, code) for p, code, _ in records) == sorted(
        (p.normalize().wkt, code) for p, code in expected
    )
    assert all(p.is_valid and p.exterior.is_ccw and p.area == count for p, _, count in records)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("vertex_mode", [layout.JUNCTIONS, layout.OUTLINE])
def test_junction_vertices_make_a_valid_coverage(seed, vertex_mode):
    polygons = [polygon for polygon, *_ in trace_polygons(make_codes(seed), 3, vertex_mode)]

    assert shapely.is_valid(polygons).all()
    assert shapely.coverage_is_valid(polygons)


def test_vertex_limit_counts_only_incomplete_patches(monkeypatch):
    monkeypatch.setattr(tracer, "MAX_OPEN_VERTICES", 1000)
    checkerboard = (np.indices((400, 20)).sum(0) % 2 + 1).astype(np.uint8)
    perforated = np.ones((400, 20), np.uint8)
    perforated[1::2, 1::2] = 2

    assert len(trace_polygons(checkerboard)) == checkerboard.size
    with pytest.raises(DataError, match="over 1,000 vertices"):
        trace_polygons(perforated)
