"""Finding, identifying and grouping photos."""
