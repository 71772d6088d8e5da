"""Size limits of imported files. docs/formats.md states the same values."""

MB = 1024 * 1024

MAX_FILE_BYTES = 4096 * MB  # also limits the uncompressed size of a gzip or ZIP file
MAX_LOADED_BYTES = 256 * MB  # for files that cannot be streamed: a JSON array, a workbook's XML, a PDF
MAX_EXPANSION = 200  # compression ratio; real text has 3 to 20
FREE_EXPANSION_BYTES = 64 * MB  # up to this size, the ratio is not checked
MAX_FILES = 200_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 16_384
MAX_SHEET_CELLS = 20_000_000
MAX_TITLE_ROWS = 50
MAX_NESTING = 32
MAX_METADATA_VALUES = 1_000_000  # nested in one field
MAX_PARSED_BYTES = 800 * MB  # estimated size of the Python objects of a JSON file, or of one line of JSON Lines

# In characters.
MAX_TEXT = 10_000_000
MAX_LINE = 64_000_000  # a JSON escape takes six characters per letter
MAX_KEY = 500
MAX_LABEL = 200

MAX_TOPICS = 50_000
