"""What format 3 adds for importing."""

STATEMENTS = [
    """CREATE TABLE outputs (
        path TEXT NOT NULL, kind TEXT NOT NULL, hash TEXT NOT NULL,
        PRIMARY KEY (path, kind, hash))""",
    "ALTER TABLE photos ADD COLUMN camera TEXT",
    "ALTER TABLE photos ADD COLUMN thumbnail BLOB",
    # The user's own columns, as a JSON object.
    "CREATE TABLE photo_columns (photo_id TEXT PRIMARY KEY REFERENCES photos, cells TEXT NOT NULL)",
    """CREATE TABLE plot_maps (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE,
        keys TEXT NOT NULL, rows TEXT NOT NULL)""",
    # An import's answers are the log's rows from `first` to `last`.
    """CREATE TABLE imports (
        id INTEGER PRIMARY KEY, at TEXT NOT NULL, source TEXT NOT NULL,
        first INTEGER NOT NULL, last INTEGER NOT NULL, samples TEXT NOT NULL,
        undone INTEGER NOT NULL DEFAULT 0)""",
]
