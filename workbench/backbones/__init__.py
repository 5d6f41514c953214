"""From pixels to cached features."""
