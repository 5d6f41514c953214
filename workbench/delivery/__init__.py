"""Bundles of the project's models."""
