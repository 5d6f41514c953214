"""SwAV on lightly: a backbone and photos in, a backbone out."""

from swav.recipe import Recipe
from swav.training import Collapsed, pretrain

__all__ = ["Collapsed", "Recipe", "pretrain"]
