"""A small detector, trained from boxes."""
