"""Puts models to use: predictions and bundles."""
