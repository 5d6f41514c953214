"""Find, then grade: a small detector, the boxes that train it, and damaged area."""
