#!/usr/bin/env python3
"""Draw docs/images/composite.png: the sample scene under simulated cloud, and its composite."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from timing import ROOT

import rsclass

ROLES = "blue,green,red,nir,swir1,swir2"
DATE_COUNT, PANEL_SIZE, GAP = 4, 220, 4
CLOUD_VALUES = np.array([250, 240, 245, 170, 210, 170])[:, None, None]
SHADOW_FACTORS = np.array([0.85, 0.75, 0.6, 0.4, 0.3, 0.3])[:, None, None]


def add_clouds(ground: np.ndarray, seed: int) -> np.ndarray:
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=ground.shape[1:]), 12)
    opacity = np.clip((noise / noise.std() - 0.9) * 1.5, 0, 1)
    shade = np.roll(opacity, (22, -26), (0, 1))
    shaded = ground * (1 - shade * (1 - SHADOW_FACTORS))
    return (shaded + opacity * (CLOUD_VALUES - shaded)).astype(np.uint8)


def draw_panel(values: np.ndarray) -> Image.Image:
    rgb = np.clip((values[2::-1] - np.array([20, 30, 45])[:, None, None]) * 2.2, 0, 255)
    return Image.fromarray(rgb.astype(np.uint8).transpose(1, 2, 0)).resize((PANEL_SIZE,) * 2)


if __name__ == "__main__":
    ground = rsclass.open_scene(ROOT / "sample_data" / "olinda.tif").to_xarray().values
    dates = [add_clouds(ground, seed) for seed in range(DATE_COUNT)]
    composite = rsclass.open_scene(dates, band_names=ROLES, composite=True).to_xarray().values
    sheet = Image.new("RGB", ((DATE_COUNT + 1) * (PANEL_SIZE + GAP) - GAP, PANEL_SIZE), "white")
    for index, values in enumerate([*dates, composite]):
        sheet.paste(draw_panel(values), (index * (PANEL_SIZE + GAP), 0))
    sheet.quantize().save(ROOT / "docs" / "images" / "composite.png", optimize=True)
