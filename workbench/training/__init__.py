"""Fitting, comparing and using models."""
