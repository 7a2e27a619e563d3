"""Name land covers without training data. docs/naming.md describes the method and its tables."""

from rsclass.landcover.covers import Cover

# The length of an array that is indexed by cover value. Index 0 is unused.
COVER_AXIS_SIZE = len(Cover) + 1
# The covers that the classifier predicts, as a slice of that axis: all except UNKNOWN.
PREDICTED_COVERS = slice(Cover.WATER, Cover.UNKNOWN)
