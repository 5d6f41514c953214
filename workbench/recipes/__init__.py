"""Training methods as settings: the four published ones, and any that users write."""
