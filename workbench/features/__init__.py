"""From pixels to cached features, the index and groups."""
