"""Fit the network's weights to examples whose labels are sets of accepted covers."""

from itertools import pairwise

import numpy as np
import torch

from cover_network.patches import Examples

_HIDDEN_SIZES = (128, 80)
_BATCH_SIZE = 512
# The fraction of each batch that has each cover, from water to shadow.
_COVER_PRIORS = np.array([0.12, 0.21, 0.18, 0.16, 0.15, 0.04, 0.1, 0.04])
_LABEL_NOISE = 0.05  # bounds the loss of a wrong label
_LABEL_SMOOTHING = 0.01


def fit_network(examples: Examples, step_count: int) -> list[np.ndarray]:
    """Return each layer's weights, with the bias as the last column."""
    torch.manual_seed(0)
    is_accepted = np.unpackbits(examples.labels[:, None], axis=1, bitorder="little")
    weights = _balance_covers(is_accepted)
    batches = np.random.default_rng(0).choice(len(weights), (step_count, _BATCH_SIZE), p=weights)
    inputs, targets = torch.from_numpy(examples.inputs), torch.from_numpy(is_accepted)

    sizes = inputs.shape[1], *_HIDDEN_SIZES, len(_COVER_PRIORS)
    layers = [torch.nn.Linear(*pair) for pair in pairwise(sizes)]
    modules = [module for layer in layers for module in (layer, torch.nn.ReLU())]
    network = torch.nn.Sequential(*modules[:-1], torch.nn.Softmax(dim=1))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, step_count, pct_start=0.1)
    for batch in torch.from_numpy(batches):
        probabilities = network(inputs[batch])
        accepted_probability = (probabilities * targets[batch]).sum(dim=1)
        loss = -torch.log(accepted_probability + _LABEL_NOISE).mean()
        loss -= _LABEL_SMOOTHING * torch.log(probabilities + 1e-9).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return [torch.column_stack([layer.weight, layer.bias]).detach().numpy() for layer in layers]


def _balance_covers(is_accepted: np.ndarray) -> np.ndarray:
    """Return sampling weights under which the covers have about their priors."""
    memberships = is_accepted / is_accepted.sum(axis=1, keepdims=True)
    weights = np.full(len(memberships), 1 / len(memberships))
    for _ in range(5):
        weights *= memberships @ (_COVER_PRIORS / (weights @ memberships))
        weights /= weights.sum()
    return weights
