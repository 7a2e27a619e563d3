"""The land covers that rsclass can name."""

from enum import IntEnum


class Cover(IntEnum):
    """A land cover. Its integer value is its class value under --merge."""

    WATER = 1
    TREES = 2
    LOW_VEGETATION = 3
    BUILT_UP = 4
    BARE = 5
    SNOW = 6
    CLOUD = 7
    SHADOW = 8
    UNKNOWN = 9

    @property
    def label(self) -> str:
        return _LABELS_AND_COLORS[self][0]

    @property
    def color(self) -> str:
        return _LABELS_AND_COLORS[self][1]


_LABELS_AND_COLORS = {
    Cover.WATER: ("water", "#2f7fd0"),
    Cover.TREES: ("trees", "#2b7337"),
    Cover.LOW_VEGETATION: ("low vegetation", "#a6c85a"),
    Cover.BUILT_UP: ("built-up", "#cf3a2c"),
    Cover.BARE: ("bare", "#c9a673"),
    Cover.SNOW: ("snow", "#a8e6f0"),
    Cover.CLOUD: ("cloud", "#dcd6e8"),
    Cover.SHADOW: ("shadow", "#45404f"),
    Cover.UNKNOWN: ("unknown", "#969696"),
}
COVERS_BY_LABEL = {cover.label: cover for cover in Cover}

# Every output marks a class whose confidence is below this as doubtful.
LOW_CONFIDENCE_THRESHOLD = 0.6
