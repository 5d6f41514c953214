"""The answer log, and tables of labels."""
