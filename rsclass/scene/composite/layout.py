"""The shape of the scratch arrays that the selection kernel is compiled for."""

CHUNK_PIXELS = 288  # the arrays stay in the processor's cache, and their rows do not alias in it
FEATURE_ROW_COUNT, STATE_ROW_COUNT = 5, 19
