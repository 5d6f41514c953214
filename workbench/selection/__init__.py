"""Chooses the photos to grade, to mark and to review."""
