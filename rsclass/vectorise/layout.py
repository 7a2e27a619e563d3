"""The column indices and modes that the tracer shares with its kernels."""

NONE = -1  # in place of a node index

NODE_FIELD_COUNT = 5
X, Y, NEXT, SIBLING, PARTNER = range(NODE_FIELD_COUNT)

RUN_FIELD_COUNT = 6
PARENT, CODE, HEAD, TAIL, NODE_COUNT, PIXEL_COUNT = range(RUN_FIELD_COUNT)

STATE_FIELD_COUNT = 3
FREE_HEAD, FREE_COUNT, CLOSED_COUNT = range(STATE_FIELD_COUNT)

# Vertex modes. Each adds to the one before: where a boundary turns; where the neighbour of a
# straight boundary changes; at every pixel along the outline of the non-zero codes.
CORNERS, JUNCTIONS, OUTLINE = range(3)
