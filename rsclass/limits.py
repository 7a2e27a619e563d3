"""Input size limits. Larger input is rejected before it is read."""

MAX_PIXELS = 10**11
MAX_SIDE = 2_000_000
MAX_BANDS = 1024
MAX_COMPOSITE_SCENES = 1000
MAX_CLASSES = 255
MAX_CHANGE_CLASSES = 15  # each pair of them is one class of a change map
MAX_SAMPLE_PIXELS = 10_000_000
MAX_SAMPLE_VALUES = 60_000_000  # pixels x bands in memory during fitting
MAX_TRAINING_FEATURES = 1_000_000  # points and polygons
MAX_SIEVE_HALO_PIXELS = 1 << 25  # the map's width x the growth radius of --min-area
MAX_TABLE_ROWS = 5_000_000
MAX_TABLE_CELLS = 40_000_000
MAX_TABLE_BYTES = 512 << 20
MAX_TABLE_LINE_LENGTH = 100_000
MAX_WORKBOOK_BYTES = 256 << 20  # uncompressed
MAX_WORKBOOK_CELLS = 20_000_000
MAX_MODEL_BYTES = 64 << 20
MAX_SEARCH_RESULTS = 10_000
MAX_METADATA_BYTES = 16 << 20
MAX_ARCHIVE_MEMBERS = 10_000
MAX_ZONES = 100_000
MAX_ZONE_VERTICES = 10_000_000
MAX_OPEN_VERTICES = 20_000_000  # of the polygons that cross one row of the map
MAX_SIMPLIFY_VERTICES = 10_000_000
