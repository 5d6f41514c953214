"""Heads on frozen features. Each scores photos in one way, and `stacking` weighs them."""

from active_learning.heads import patch, quick, token
from active_learning.heads.interface import Head

HEADS = {
    "grade": Head(quick.fit_grade, quick.applies_by_grade, by_grade=True, usual_slope=2, spread=2),
    "class": Head(quick.fit_classes, lambda _: True, by_grade=False, usual_slope=4, spread=4),
    "token": Head(token.fit, token.applies, by_grade=False, usual_slope=0.5, spread=0.5),
    "patch": Head(patch.fit, patch.applies, by_grade=True, usual_slope=2, spread=2),
}
