"""Recipes, the one pipeline that fits them, and the gates that choose between models."""
