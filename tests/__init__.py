"""A package of its own, so that a dependency that installs its `tests` cannot shadow it."""
