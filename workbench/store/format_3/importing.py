"""What format 3 adds for importing."""

STATEMENTS: list[str] = []
