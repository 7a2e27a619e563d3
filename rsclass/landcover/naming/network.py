"""Evaluate the cover network, a multilayer perceptron that scripts/train_cover_network.py fits."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

NETWORK_PATH = Path(__file__).parent / "data" / "network.npz"


@cache
def load_network() -> list[np.ndarray]:
    """Return each layer's (outputs, inputs + 1) weights. The last column is the bias."""
    with np.load(NETWORK_PATH) as layers:
        return [layer.astype(np.float32) for layer in layers.values()]


def compute_logits(layers: Sequence[np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """Map (inputs, pixels) descriptors to a row of logits for each of PREDICTED_COVERS."""
    activations = inputs
    for layer in layers:
        activations = layer[:, :-1] @ activations
        activations += layer[:, -1:]
        if layer is not layers[-1]:
            np.maximum(activations, 0, out=activations)
    return activations
