"""The largest input that is read. docs/data.md states each limit."""

MAX_COLUMNS = 1_000
MAX_CELL_CHARACTERS = 100_000
MAX_LINE_BYTES = 2_000_000
MAX_EVENTS_PER_USER = 250_000
MAX_HELD_EVENTS = 5_000_000
"""A larger log is partitioned on disk, and a sample of its users with about so many events is held."""
MAX_DERIVED = 100
MAX_SQL_CHARACTERS = 100_000
MAX_JSON_DEPTH = 20
MAX_RECORD_KEYS = 200
"""A nested record with more keys is a free-form map, and is left out."""
MAX_EVENT_VALUES = 2_000_000
"""An event column with more distinct values is a row id or free text, and is left out."""


MIN_USERS = 50
