#!/usr/bin/env python3
"""Draw docs/images/change.png: Olinda against a simulated second date."""

import tempfile
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

import rsclass

ROOT = Path(__file__).parent.parent
OLINDA = ROOT / "sample_data" / "olinda.tif"
# The row and column of each disc, those of the disc that replaces it, and the radius.
REPLACEMENTS = [((50, 50), (310, 325), 20), ((40, 130), (270, 130), 18)]


def simulate_second_date(pixels: np.ndarray) -> np.ndarray:
    """Replace forest by sea and by town, and change the gain and the noise of every pixel."""
    result = pixels.astype(float)
    for (row, col), (source_row, source_col), radius in REPLACEMENTS:
        offsets = np.mgrid[-radius:radius, -radius:radius]
        rows, cols = offsets[:, np.hypot(*offsets) < radius]
        result[:, row + rows, col + cols] = pixels[:, source_row + rows, source_col + cols]
    noise = np.random.default_rng(0).normal(0, 1.5, pixels.shape)
    return (0.9 * result + 5 + noise).round().clip(1, 255).astype(np.uint8)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, rasterio.open(OLINDA) as source:
        after = Path(directory, "simulated.tif")
        with rasterio.open(after, "w", **source.profile) as target:
            target.write(simulate_second_date(source.read()))
            target.descriptions = source.descriptions
        summary = rsclass.detect_change(OLINDA, after, Path(directory, "change.tif"), report=False)
        with Image.open(summary.files["figure"]) as figure:
            image = figure.resize((1400, 1400 * figure.height // figure.width))
        image.quantize(method=Image.Quantize.FASTOCTREE).save(ROOT / "docs/images/change.png")
