"""Colours for classes that have no cover to take a colour from."""

import functools
import itertools

import numpy as np

_FIRST_RGB = (51, 102, 170)
_CHANNEL_LEVELS = range(0, 256, 17)
# Outside these OKLab ranges, a colour is glaring, or resembles nodata, cloud or text.
_LIGHTNESS_RANGE, _CHROMA_RANGE = (0.35, 0.9), (0.06, 0.2)
# The two matrices of the OKLab colour space (Björn Ottosson, 2020).
_LINEAR_RGB_TO_CONES = (
    (0.4122215, 0.5363325, 0.0514460),
    (0.2119035, 0.6806995, 0.1073970),
    (0.0883025, 0.2817188, 0.6299787),
)
_CONES_TO_OKLAB = (
    (0.2104543, 0.7936178, -0.0040720),
    (1.9779985, -2.4285922, 0.4505937),
    (0.0259040, 0.7827718, -0.8086758),
)
_COLOR_COUNT = 255


@functools.cache
def build_palette() -> list[str]:
    """Return "#rrggbb" colours, selected by farthest-point sampling in a perceptual space."""
    candidates = np.array([_FIRST_RGB, *itertools.product(_CHANNEL_LEVELS, repeat=3)], np.uint8)
    oklab = _convert_to_oklab(candidates)
    lightness, chroma = oklab[0], np.hypot(oklab[1], oklab[2])
    is_allowed = lightness == lightness.clip(*_LIGHTNESS_RANGE)
    is_allowed &= chroma == chroma.clip(*_CHROMA_RANGE)
    candidates, oklab = candidates[is_allowed], oklab[:, is_allowed].copy()
    distances, colors = np.full(len(candidates), np.inf), []
    for _ in range(_COLOR_COUNT):
        index = distances.argmax()
        colors.append(f"#{candidates[index].tobytes().hex()}")
        distances = np.minimum(distances, np.square(oklab - oklab[:, index, None]).sum(axis=0))
    return colors


def _convert_to_oklab(rgb: np.ndarray) -> np.ndarray:
    """Convert (n, 3) uint8 sRGB to (3, n) OKLab, in which distance is perceptual."""
    encoded = rgb.T / 255
    linear = np.where(encoded > 0.04045, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)
    return np.asarray(np.dot(_CONES_TO_OKLAB, np.cbrt(np.dot(_LINEAR_RGB_TO_CONES, linear))))
