"""Label both dates of a window, and combine their classes with the magnitude."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsclass.change.magnitude import HALO, BlockPair
from rsclass.geo.area import PixelAreas
from rsclass.maps.transitions import Transitions
from rsclass.model import Model
from rsclass.model.predict import Labeller
from rsclass.model.rivals import find_rival_classes
from rsclass.scene import Block, Scene, Status

# A pixel with one class on both dates takes its second class on the less certain date, if its
# magnitude exceeds this multiple of the threshold and that date's confidence is under the maximum.
_RIVAL_THRESHOLD_FACTOR, _MAX_RIVAL_CONFIDENCE = 1.2, 0.8


class LabelledPair(NamedTuple):
    """One window of both dates. Only `blocks` and `pair` include the halo."""

    blocks: Sequence[Block]
    pair: BlockPair
    before: np.ndarray  # class values
    after: np.ndarray
    status: np.ndarray  # as in `pair`, and CLOUD where a date's class is cloud or shadow


class PairLabeller:
    """The models of two scenes on one grid, each of which has its model's bands."""

    def __init__(self, scenes: Sequence[Scene], models: Sequence[Model], areas: PixelAreas) -> None:
        self.scenes, self._pixel_size = scenes, areas.pixel_size
        self.transitions = Transitions.from_legends([model.legend for model in models])
        self.labellers = [
            Labeller(model, scene.bands, scene.dtype, self._pixel_size)
            for scene, model in zip(scenes, models)
        ]
        self.halo = max(HALO, *(labeller.halo for labeller in self.labellers))
        self.interior = (slice(self.halo, -self.halo),) * 2
        self._observed_values = [entry.value for entry in self.transitions.classes]
        self._hidden_values = [
            [entry.value for entry in model.legend if entry.value not in self._observed_values]
            for model in models
        ]

    def label_blocks(self, blocks: Sequence[Block]) -> LabelledPair:
        """Label a block of each date, which includes `halo` pixels on each side."""
        before, after = (
            labeller.label_block(block, self.halo)
            for labeller, block in zip(self.labellers, blocks)
        )
        pair = BlockPair(
            blocks[0].values, blocks[1].values, np.maximum(blocks[0].status, blocks[1].status)
        )
        status = pair.status[self.interior].copy()
        for labels, hidden_values in zip((before, after), self._hidden_values):
            for value in hidden_values:
                np.putmask(status, (labels.classes == value) & (status == 0), Status.CLOUD)
        return LabelledPair(blocks, pair, before.classes, after.classes, status)

    def encode_transitions(
        self, labelled: LabelledPair, magnitudes: np.ndarray, threshold: float
    ) -> np.ndarray:
        """Return the map values. An unchanged pixel has its class of the second date."""
        indices = np.flatnonzero((magnitudes > threshold) & (labelled.status == 0))
        rows, cols = np.divmod(indices, magnitudes.shape[1])
        classes = np.stack([labelled.before[rows, cols], labelled.after[rows, cols]])
        is_strong = magnitudes[rows, cols] > _RIVAL_THRESHOLD_FACTOR * threshold
        if (is_open := is_strong & (classes[0] == classes[1])).any():
            classes[:, is_open] = self._apply_rivals(
                labelled.blocks, rows[is_open], cols[is_open], classes[:, is_open]
            )
        codes = self.transitions.encode_unchanged(labelled.after * (labelled.status == 0))
        codes[rows, cols] = self.transitions.codes[classes[0], classes[1]]
        return codes

    def _apply_rivals(
        self, blocks: Sequence[Block], rows: np.ndarray, cols: np.ndarray, classes: np.ndarray
    ) -> np.ndarray:
        """Return the (2, pixels) `classes`, with a doubtful one replaced by its rival."""
        positions = rows + self.halo, cols + self.halo
        rivals, confidences = zip(
            *(
                find_rival_classes(labeller.model, scene.bands, self._pixel_size, block, *positions)
                for labeller, scene, block in zip(self.labellers, self.scenes, blocks)
            )
        )
        is_weaker = np.stack([confidences[0] <= confidences[1], confidences[0] > confidences[1]])
        is_doubtful = is_weaker & (np.stack(confidences) < _MAX_RIVAL_CONFIDENCE)
        return np.where(is_doubtful & np.isin(rivals, self._observed_values), rivals, classes)
