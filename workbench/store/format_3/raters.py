"""What format 3 adds for raters."""

STATEMENTS: list[str] = []
