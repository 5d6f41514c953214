"""Checks for ways to the right grade that do not go by the damage."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

import numpy as np
from scipy import ndimage
from scipy.stats import combine_pvalues
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict

from active_learning import metrics
from active_learning.arrays import Bools, Floats, Ints, numbered
from active_learning.significance import association
from exporters.runtime.leaf import colour_ratios
from exporters.runtime.view import View
from workbench.analysis.results import CHECKED_FROM, Background, Confounder
from workbench.features.decoding import Pixels, decoded
from workbench.models.grader import Grader
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.support.formatting import decimal, points
from workbench.support.progress import track
from workbench.support.regions import BACKGROUND, find_regions

SWAPPED = 160
LEAST_BACKGROUND = 0.05
TELLING, PULLING = 0.2, 0.05
STRONG, UNLIKELY = 0.3, 0.01


def background_check(
    project: Project, grader: Grader, view: View, photos: Sequence[Photo], labels: Mapping[str, int]
) -> Background | None:
    """Does the background give the grade away, and does the model follow it?

    Each leaf is put on a background from another class, and as a control on one from its own.
    None if too few labelled photos show a background.
    """
    by_class = [[p for p in photos if labels[p.id] == n] for n in sorted(set(labels.values()))]
    sample = {p.key: p for p in [p for p in chain(*zip_longest(*by_class)) if p][:SWAPPED]}
    usable = [
        (sample[key], pixels, behind)
        for batch in decoded(project, list(sample.values()), view, "Finding backgrounds")
        for key, pixels in batch.items()
        if LEAST_BACKGROUND < (behind := _background(pixels)).mean() < 1
    ]
    truth = np.array([labels[photo.id] for photo, _, _ in usable])
    groups, classes = numbered(photo.group_id for photo, _, _ in usable), len(grader.contrasts)
    if len(set(groups)) < CHECKED_FROM or len(set(truth)) < 2:
        return None
    colours = np.array([_colours(pixels[behind]) for _, pixels, behind in usable])
    forest = ExtraTreesClassifier(100, min_samples_leaf=2, random_state=0)
    guessed = cross_val_predict(forest, colours, truth, groups=groups, cv=GroupKFold(5))
    tells = metrics.estimate(metrics.kappa(classes, False), truth, guessed, groups, classes)

    empty = [_without_leaf(pixels, behind) for _, pixels, behind in usable]
    rng, pulls = np.random.default_rng(0), []
    for row, (_, pixels, behind) in track(enumerate(usable), "Swapping backgrounds", len(usable)):
        own = truth == truth[row]
        donors = [
            int(rng.choice(np.flatnonzero(~own))),
            _another(own & (groups != groups[row]), row, rng),
        ]
        swapped = np.stack([np.where(behind[..., None], empty[at], pixels) for at in donors])
        foreign, control = grader.probabilities(swapped)[:, truth[donors[0]]]
        pulls.append(foreign - control)
    return Background(len(usable), tells, metrics.paired_mean(np.array(pulls), groups))


def _another(among: Bools, row: int, rng: np.random.Generator) -> int:
    return int(rng.choice(np.flatnonzero(among))) if among.any() else row


def _background(pixels: Pixels) -> Bools:
    """Clear of the leaf's rim."""
    found = find_regions(pixels) == BACKGROUND
    return np.asarray(ndimage.binary_erosion(found, iterations=3, border_value=1))


def _colours(pixels: Pixels) -> Floats:
    values = np.c_[colour_ratios(pixels), pixels.mean(axis=1)]
    return np.asarray(np.quantile(values, [0.25, 0.5, 0.75], axis=0).ravel())


def _without_leaf(pixels: Pixels, behind: Bools) -> Pixels:
    """The leaf's place is filled smoothly from the background round it."""
    nearest: Ints = ndimage.distance_transform_edt(
        ~behind, return_distances=False, return_indices=True
    )
    side = min(behind.shape) // 8
    smooth = ndimage.uniform_filter(pixels[nearest[0], nearest[1]], (side, side, 1))
    return np.where(behind[..., None], pixels, smooth)


def confounders(
    photos: Sequence[Photo], labels: Mapping[str, int], treatments: Mapping[str, str]
) -> list[Confounder]:
    """One photo stands for each group at each date or site, as repeat shots add no evidence.

    A treatment's effect is no shortcut, so a trial's sites are compared within each treatment.
    Their strengths are averaged, and their p-values joined by Fisher's method.
    """
    found, in_trial = [], bool(treatments)
    for name in ("date", "site"):
        strata: dict[str, dict[tuple[str | None, str], int]] = defaultdict(dict)
        for photo in photos:
            if value := photo.day if name == "date" else photo.site:
                strata[treatments.get(photo.id, "")][photo.group_id, value] = labels[photo.id]
        varied = [units for units in strata.values() if len({at for _, at in units}) > 1]
        sizes = [len(units) for units in varied]
        if sum(sizes) < CHECKED_FROM:
            continue
        tests = [
            association(numbered(at for _, at in units), np.array([*units.values()]))
            for units in varied
        ]
        strengths, p_values = zip(*tests, strict=True)
        found.append(
            Confounder(
                name,
                groups=sum(sizes),
                strength=float(np.average(strengths, weights=sizes)),
                p=float(combine_pvalues(p_values).pvalue),
                within_treatments=in_trial,
                by_design=in_trial and name == "date",
            )
        )
    return found


def warnings(background: Background | None, confounding: Sequence[Confounder]) -> list[str]:
    found = [
        f"The grade goes with the {one.name} (Cramér's V {one.strength:.2f}, p = {one.p:.3f}). The "
        f"model may have learnt the {one.name} in place of the damage. Grade photos of every class "
        f"from each {one.name}."
        for one in confounding
        if one.strength > STRONG and one.p < UNLIKELY and not one.by_design
    ]
    if background and background.tells_grade.low > TELLING and background.pull.low > PULLING:
        found.append(
            "The model leans on the background. Its colours alone give the class away (kappa "
            f"{decimal(background.tells_grade)}), and another class's background raises that "
            f"class's probability by {points(background.pull)} points. Expect a lower accuracy on "
            "other backgrounds. Photograph every class on the same ones."
        )
    return found
