"""What the studies find. Reading them needs no torch."""

from dataclasses import dataclass

from active_learning.metrics import Estimate

CHECKED_FROM = 30
"""Groups with a label that each check for a shortcut needs."""
BACKGROUND_UNCHECKED = (
    f"The background was not checked: that needs labelled photos from {CHECKED_FROM} groups, "
    "of today's classes, whose edges are not plant."
)


@dataclass(frozen=True)
class Contrast:
    name: str
    photos: int
    first: Estimate
    second: Estimate
    difference: Estimate
    """The first less the second, as a mean over the folds."""
    p: float


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    figures: list[Contrast]
    stress: list[Contrast]
    """Accuracy on a sample of each fold, by how its photos were changed."""


@dataclass(frozen=True)
class Trial:
    model: int
    backbone: str
    size: int
    photos: int
    accuracy: Estimate
    macro_recall: Estimate
    missed: Estimate | None
    ms: float | None
    """A photo, from file to label, at batch 12."""


@dataclass(frozen=True)
class Sweep:
    backbones: list[str]
    sizes: list[int]
    recipe: str
    trials: list[Trial]
    on_device: bool
    """Whether the latencies are the user's own, and not this machine's."""
    decisions: dict[str, int | None]
    """The model for each aim, if any meets it."""
    failed: dict[str, str]


@dataclass(frozen=True)
class Spread:
    mean: float
    sd: float


@dataclass(frozen=True)
class Attention:
    """Of the hottest pixels, for the photos that got one label with one level of confidence."""

    label: str
    confidence: str
    photos: int
    shares: dict[str, Spread]
    """By region."""
    by_chance: dict[str, float]
    """Each region's share of the photo."""
    entropy: Spread
    """Of the shares, in bits."""
    coverage: Spread
    """Their share of the photo."""


@dataclass(frozen=True)
class OnLesions:
    photos: int
    share: Estimate
    by_chance: Estimate
    by_chance_on_the_leaf: Estimate


@dataclass(frozen=True)
class Background:
    photos: int
    tells_grade: Estimate
    """Kappa of a guess from the background's colours alone."""
    pull: Estimate
    """How much likelier a class becomes when a photo is given a background from it."""


@dataclass(frozen=True)
class Confounder:
    name: str
    groups: int
    strength: float
    """Cramér's V with the grade."""
    p: float
    within_treatments: bool = False
    by_design: bool = False
    """Whether the grade is meant to go with it, as with the date in a trial."""


@dataclass(frozen=True)
class Explanation:
    model: int
    folder: str
    photos: int
    from_masks: bool
    attention: list[Attention]
    on_lesions: OnLesions | None
    background: Background | None
    confounders: list[Confounder]
    warnings: list[str]
    notes: list[str]
