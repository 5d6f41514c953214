"""Arrays in, arrays out: heads, picking strategies, metrics and simulation."""
