"""What format 3 adds for summaries."""

STATEMENTS: list[str] = []
