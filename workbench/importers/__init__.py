"""Reads what users bring: tables, annotations, boxes and photo files."""
