"""Studies of models: `simulate`, `compare`, `sweep` and `explain`."""
