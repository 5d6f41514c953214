"""The database's tables. Released migrations never change; append a new one."""

import sqlite3

from workbench.support.errors import WorkbenchError

MIGRATIONS = [
    [
        "CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE sources (path TEXT PRIMARY KEY, labels_from_folders INTEGER NOT NULL)",
        """CREATE TABLE photos (
            id TEXT PRIMARY KEY, orientation INTEGER NOT NULL, taken REAL,
            sharpness REAL NOT NULL, brightness REAL NOT NULL,
            plant TEXT, date TEXT, site TEXT, twin TEXT, group_id TEXT,
            audit INTEGER, census INTEGER NOT NULL DEFAULT 0,
            removed INTEGER NOT NULL DEFAULT 0)""",
        """CREATE TABLE files (
            path TEXT PRIMARY KEY, size INTEGER NOT NULL, modified INTEGER NOT NULL,
            photo_id TEXT REFERENCES photos, problem TEXT)""",
        """CREATE TABLE picks (
            id INTEGER PRIMARY KEY, photo_id TEXT NOT NULL UNIQUE REFERENCES photos,
            batch INTEGER NOT NULL, reason TEXT NOT NULL, drawn INTEGER NOT NULL, at TEXT NOT NULL,
            sent_to TEXT, dropped INTEGER NOT NULL DEFAULT 0)""",
        """CREATE TABLE reviews (
            id INTEGER PRIMARY KEY, photo_id TEXT NOT NULL UNIQUE REFERENCES photos,
            reason TEXT NOT NULL, at TEXT NOT NULL,
            sent_to TEXT, dropped INTEGER NOT NULL DEFAULT 0)""",
        "CREATE TABLE raters (email TEXT PRIMARY KEY, senior INTEGER NOT NULL)",
        """CREATE TABLE answers (
            id INTEGER PRIMARY KEY, photo_id TEXT NOT NULL REFERENCES photos,
            kind TEXT NOT NULL, label TEXT, rater TEXT NOT NULL, source TEXT NOT NULL,
            key TEXT NOT NULL, at TEXT NOT NULL, seconds REAL)""",
        """CREATE TRIGGER answers_are_never_changed BEFORE UPDATE ON answers
            BEGIN SELECT RAISE(ABORT, 'answers are append-only'); END""",
        """CREATE TRIGGER answers_are_never_deleted BEFORE DELETE ON answers
            BEGIN SELECT RAISE(ABORT, 'answers are append-only'); END""",
        """CREATE TABLE models (
            id INTEGER PRIMARY KEY, at TEXT NOT NULL, kind TEXT NOT NULL, file TEXT NOT NULL,
            classes TEXT NOT NULL, encoder TEXT NOT NULL, inputs TEXT NOT NULL,
            labels INTEGER NOT NULL, spent INTEGER NOT NULL, verdict TEXT NOT NULL,
            forecast TEXT)""",
        """CREATE TABLE backbones (
            id INTEGER PRIMARY KEY, at TEXT NOT NULL, branch TEXT NOT NULL, use TEXT NOT NULL,
            forced INTEGER NOT NULL, compared_at INTEGER NOT NULL, verdict TEXT NOT NULL)""",
        """CREATE TABLE passes (
            id INTEGER PRIMARY KEY, at TEXT NOT NULL, until TEXT NOT NULL, count INTEGER NOT NULL,
            done TEXT NOT NULL, failed TEXT NOT NULL)""",
    ],
    [
        "ALTER TABLE models ADD COLUMN recipe TEXT",
        "CREATE INDEX files_by_photo ON files (photo_id, path)",
    ],
    [
        "ALTER TABLE answers ADD COLUMN origin TEXT NOT NULL DEFAULT 'table'",
        "ALTER TABLE answers ADD COLUMN marks TEXT NOT NULL DEFAULT '[]'",
        "DROP TRIGGER answers_are_never_changed",
        # A queue's name is its kind, its id and the time when it was made.
        """UPDATE answers SET origin = CASE
            WHEN key IN ('import', 'field') THEN key
            WHEN source GLOB 'review [0-9]*@[0-9]*[0-9]' THEN 'review'
            WHEN source GLOB 'grading [0-9]*@[0-9]*[0-9]' OR key = 'demo' THEN 'grading'
            ELSE 'table' END""",
        """CREATE TRIGGER answers_are_never_changed BEFORE UPDATE ON answers
            BEGIN SELECT RAISE(ABORT, 'answers are append-only'); END""",
        "ALTER TABLE picks ADD COLUMN mark INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE picks ADD COLUMN population INTEGER",
        "UPDATE picks SET population = (SELECT max(rowid) FROM photos)",
        """CREATE TABLE exposed (photo_id TEXT PRIMARY KEY)""",
        """INSERT INTO exposed SELECT id FROM photos WHERE audit = 0 AND EXISTS (
            SELECT 1 FROM models
            UNION ALL SELECT 1 FROM state WHERE key IN ('pretrained', 'detector'))""",
        """INSERT OR IGNORE INTO exposed SELECT ids.value
            FROM state, json_each(state.value) AS ids WHERE state.key = 'pretrained'""",
        "DELETE FROM state WHERE key = 'pretrained'",
        """CREATE TABLE samples (
            id INTEGER PRIMARY KEY, population INTEGER NOT NULL, share REAL NOT NULL,
            photos TEXT NOT NULL)""",
        """INSERT INTO samples (population, share, photos)
            SELECT max(rowid), 1, json_group_array(id) FROM photos WHERE census
            GROUP BY census""",
        "ALTER TABLE photos DROP COLUMN census",
        """CREATE TABLE shapes (
            photo_key TEXT PRIMARY KEY, width INTEGER NOT NULL, height INTEGER NOT NULL)""",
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
        """CREATE TABLE photo_columns (
            photo_id TEXT PRIMARY KEY REFERENCES photos, cells TEXT NOT NULL)""",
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
        """CREATE TABLE check_draws (
            id INTEGER PRIMARY KEY, at TEXT NOT NULL, members BLOB NOT NULL, closed BLOB NOT NULL,
            drawn BLOB NOT NULL, classes TEXT NOT NULL, era INTEGER NOT NULL, beliefs BLOB)""",
        "CREATE TABLE inherited (photo_id TEXT PRIMARY KEY REFERENCES photos)",
    ],
]


def migrate(db: sqlite3.Connection) -> None:
    """Brings the database up to date; the caller holds a transaction."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise WorkbenchError(
            f"This project has format {version}, from a newer release. Upgrade to open it."
        )
    for statements in MIGRATIONS[version:]:
        for statement in statements:
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
