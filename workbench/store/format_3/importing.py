"""What format 3 adds for importing."""

STATEMENTS = [
    """CREATE TABLE outputs (
        path TEXT NOT NULL, kind TEXT NOT NULL, hash TEXT NOT NULL,
        PRIMARY KEY (path, kind, hash))""",
    "ALTER TABLE photos ADD COLUMN camera TEXT",
    "ALTER TABLE photos ADD COLUMN thumbnail BLOB",
    # Other hashes of a photo, which it got by being saved again.
    "CREATE TABLE aliases (hash TEXT PRIMARY KEY, photo_id TEXT NOT NULL REFERENCES photos)",
    # Photos whose file came to hold another picture, and whether that has removed them.
    """CREATE TABLE overwritten (
        photo_id TEXT PRIMARY KEY REFERENCES photos, path TEXT NOT NULL,
        retired INTEGER NOT NULL DEFAULT 0)""",
    """INSERT INTO overwritten (photo_id, path) SELECT id, '' FROM photos
        WHERE NOT EXISTS (SELECT 1 FROM files WHERE photo_id = photos.id)""",
    "CREATE TABLE removed_files (path TEXT PRIMARY KEY)",
    # The user's own columns, as a JSON object.
    "CREATE TABLE photo_columns (photo_id TEXT PRIMARY KEY REFERENCES photos, cells TEXT NOT NULL)",
    """CREATE TABLE plot_maps (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE,
        keys TEXT NOT NULL, rows TEXT NOT NULL)""",
    """CREATE TABLE given_tables (
        id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, modified INTEGER NOT NULL,
        options TEXT NOT NULL DEFAULT '{}')""",
    """INSERT INTO given_tables (path, modified) SELECT known.key, known.value
        FROM state, json_each(state.value) AS known WHERE state.key = 'tables'""",
    "DELETE FROM state WHERE key = 'tables'",
    """CREATE TABLE imports (
        id INTEGER PRIMARY KEY, at TEXT NOT NULL, source TEXT NOT NULL, era INTEGER NOT NULL,
        scores TEXT NOT NULL, sample INTEGER, undone INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE imported_answers (
        answer_id INTEGER PRIMARY KEY REFERENCES answers,
        import_id INTEGER NOT NULL REFERENCES imports)""",
    """CREATE TABLE eras (
        id INTEGER PRIMARY KEY, names TEXT NOT NULL, renamed TEXT NOT NULL,
        last_answer INTEGER NOT NULL, last_model INTEGER NOT NULL)""",
]
