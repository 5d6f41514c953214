"""Choosing photos to grade, live and in simulation."""
