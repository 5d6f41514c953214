"""Scores and studies of models, and summaries of severity."""
