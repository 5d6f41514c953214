"""SwAV on lightly: a backbone and photos in, and the task that trains the backbone out."""

from swav.recipe import Recipe
from swav.task import Task

__all__ = ["Recipe", "Task"]
