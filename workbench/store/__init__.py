"""The project on disk: its settings, scales, photos, answers and splits. All SQL is here."""
