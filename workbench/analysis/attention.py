"""Where a heat map's hottest pixels lie, for one photo and over many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy.stats import entropy

from active_learning.arrays import Floats, numbered
from active_learning.metrics import paired_mean
from workbench.analysis.results import Attention, OnLesions, Spread
from workbench.support.regions import LEAF, LESION, REGION_NAMES, Regions

HOT = 0.8
ALL = "all"
CONFIDENCES = {ALL: (0, 2), "from 90%": (0.9, 2), "60 to 90%": (0.6, 0.9), "below 60%": (0, 0.6)}
MIN_GROUPS = 10


@dataclass(frozen=True)
class Look:
    file: str
    group: str
    label: int
    confidence: float
    heat: Floats
    """From 0 to 1."""
    shares: Floats
    """Of the hottest pixels, by region."""
    areas: Floats
    """Of the photo, by region."""
    coverage: float

    @property
    def entropy(self) -> float:
        return float(entropy(self.shares, base=2))


def measured(heat: Floats, regions: Regions) -> tuple[Floats, Floats, float]:
    """A look's shares, areas and coverage."""
    full = np.asarray(Image.fromarray(heat).resize(regions.shape[::-1], Image.Resampling.BILINEAR))
    hot = full >= HOT * full.max()
    shares, areas = (
        np.bincount(part, minlength=len(REGION_NAMES)) / len(part)
        for part in (regions[hot], regions.ravel())
    )
    return shares, areas, float(hot.mean())


def summary(looks: Sequence[Look], classes: Sequence[str]) -> list[Attention]:
    found = []
    for label, name in [(None, ALL), *enumerate(classes)]:
        for level, (low, high) in CONFIDENCES.items():
            part = [o for o in looks if label in (None, o.label) and low <= o.confidence < high]
            if part:
                shares, areas = np.array([(one.shares, one.areas) for one in part]).transpose(
                    1, 2, 0
                )
                found.append(
                    Attention(
                        name,
                        level,
                        len(part),
                        dict(zip(REGION_NAMES, map(_spread, shares), strict=True)),
                        dict(zip(REGION_NAMES, areas.mean(axis=1).tolist(), strict=True)),
                        _spread(np.array([one.entropy for one in part])),
                        _spread(np.array([one.coverage for one in part])),
                    )
                )
    return found


def on_lesions(looks: Sequence[Look]) -> OnLesions | None:
    """Among the photos that have one."""
    part = [one for one in looks if one.areas[LESION]]
    groups = numbered(one.group for one in part)
    if len(set(groups)) < MIN_GROUPS:
        return None
    shares, areas = np.array([(one.shares, one.areas) for one in part]).transpose(1, 2, 0)
    figures = shares[LESION], areas[LESION], areas[LESION] / (areas[LESION] + areas[LEAF])
    return OnLesions(len(part), *(paired_mean(values, groups) for values in figures))


def _spread(values: Floats) -> Spread:
    return Spread(float(values.mean()), float(values.std()))
