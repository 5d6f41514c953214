"""What format 3 adds for summaries."""

STATEMENTS: list[str] = [
    """CREATE TABLE check_draws (
        id INTEGER PRIMARY KEY, at TEXT NOT NULL, members BLOB NOT NULL, closed BLOB NOT NULL,
        drawn BLOB NOT NULL, classes TEXT NOT NULL, era INTEGER NOT NULL, beliefs BLOB)""",
    "CREATE TABLE inherited (photo_id TEXT PRIMARY KEY REFERENCES photos)",
]
