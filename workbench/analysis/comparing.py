"""`compare`: two methods, each refitted on the same five grouped folds."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from active_learning import metrics
from active_learning.arrays import numbered
from active_learning.crossfit import FOLDS
from active_learning.metrics import Estimate
from active_learning.significance import corrected_t
from exporters.runtime.preprocess import UNREADABLE, open_photo, upright
from workbench.analysis.results import Comparison, Contrast
from workbench.analysis.saved import save
from workbench.analysis.stress import CONDITIONS
from workbench.features.decoding import Pixels, view_of
from workbench.features.spec import Encoder
from workbench.models.grader import Grader
from workbench.models.model import Model
from workbench.models.storing import costed, load_model
from workbench.store.answers import Labels
from workbench.store.photos import Photo, out_of_reach
from workbench.store.project import Project
from workbench.store.splits import TrainingSet, training_set
from workbench.store.versions import FINE_TUNED, QUICK, miss_cost, stored_model, version
from workbench.support.errors import WorkbenchError
from workbench.support.files import write_whole
from workbench.support.parallel import in_batches
from workbench.support.progress import say
from workbench.training.folds import fold_groups
from workbench.training.pipeline import encoder_for, fit
from workbench.training.recipe import Network, Recipe, read_recipe, suited_recipe
from workbench.training.workspace import alone, workspace_for

MINUTES = 30
MIN_GROUPS = 30
STRESSED_PER_FOLD = 30
STRESS_SIDE = 1024
WHOLE_FOLD = "whole fold"

Predicted = dict[str, list[int]]
"""A fold's labels as one method gave them: for the whole fold, and for a sample by condition."""


@dataclass(frozen=True)
class Method:
    title: str
    recipe: Recipe
    encoder: Encoder


def compare(
    project: Project,
    first: int | str | Path,
    second: int | str | Path,
    minutes: float | None = None,
    laptop: bool | None = None,
) -> Comparison:
    """Each side is a model's number, a recipe's name or a recipe file.

    A model stands for the way it was trained. All fits that take time share `minutes`. Folds
    that have finished are kept, so a stopped comparison resumes.
    """
    alone("compare")
    methods = [_method(project, name, laptop) for name in (first, second)]
    training = training_set(project, Labels(project))
    training.require(MIN_GROUPS, "A comparison")
    each = (minutes or MINUTES) / FOLDS / max(sum(one.recipe.takes_time for one in methods), 1)
    folds = [
        [p for p in training.labelled if p.group_id in groups and p.paths]
        for groups in fold_groups(training)
    ]
    results: list[list[Predicted]] = [[], []]
    for number, fold in enumerate(folds, 1):
        rest = training.without({photo.group_id for photo in fold})
        for method, found in zip(methods, results, strict=True):
            say(f"Fold {number} of {FOLDS}: {method.title}")
            found.append(_on_fold(project, method, rest, fold, each))

    scale, classes = project.scale, len(project.scale.classes)
    figures: dict[str, metrics.Metric] = {
        "Accuracy": metrics.accuracy,
        "Macro-F1": metrics.macro_f1,
    }
    if scale.can_miss:
        figures[scale.missed_name] = metrics.missed(classes, scale.healthy_number)

    def contrast(name: str, metric: metrics.Metric, key: str, limit: int | None) -> Contrast:
        photos = [fold[:limit] for fold in folds]
        truth = [np.array([training.labels[photo.id] for photo in fold]) for fold in photos]
        groups = numbered(photo.group_id for fold in photos for photo in fold)
        scores: list[Estimate] = []
        by_fold = []
        for side in results:
            predicted = [np.array(fold[key]) for fold in side]
            matrices = [
                metrics.confusion(*pair, classes) for pair in zip(truth, predicted, strict=True)
            ]
            by_fold.append(metric(np.array(matrices)))
            scores.append(
                metrics.estimate(metric, np.hstack(truth), np.hstack(predicted), groups, classes)
            )
        return Contrast(
            name, len(groups), scores[0], scores[1], *corrected_t(by_fold[0] - by_fold[1])
        )

    overall = [contrast(name, metric, WHOLE_FOLD, None) for name, metric in figures.items()]
    stressed = [contrast(name, metrics.accuracy, name, STRESSED_PER_FOLD) for name in CONDITIONS]
    return save(project, Comparison(methods[0].title, methods[1].title, overall, stressed))


def _method(project: Project, name: int | str | Path, laptop: bool | None) -> Method:
    if not str(name).isdecimal():
        recipe, title = suited_recipe(str(name), laptop)
        return Method(title, recipe, encoder_for(project, recipe))
    which = version(project, int(str(name)))
    stored = stored_model(project, which.id).recipe
    title, encoder = f"model {which.id}", load_model(project, which.id).encoder
    if which.kind == QUICK:
        return Method(title, Recipe(), encoder)
    if stored:
        recipe = Recipe.model_validate_json(stored)
        return Method(title, recipe, encoder_for(project, recipe))
    # Formats 1 and 2 stored no recipe. The networks come last, and start from published weights.
    last, joins = replace(encoder.branches[-1], weights=None), which.kind == FINE_TUNED
    members = sum(bool(b.weights) and replace(b, weights=None) == last for b in encoder.branches)
    network = read_recipe("finetune", laptop=False).network or Network()
    network = network.model_copy(update={"folds": min(members, FOLDS), "with_quick_head": joins})
    encoder = replace(encoder, branches=(last,))
    if joins and not encoder.sees_as(encoder_for(project, Recipe())):
        raise WorkbenchError(f"The size or the preprocessing has changed since model {which.id}.")
    return Method(title, Recipe(network=network), encoder)


def _on_fold(
    project: Project, method: Method, rest: TrainingSet, fold: list[Photo], minutes: float
) -> Predicted:
    described = (
        (method.recipe, method.encoder, minutes * method.recipe.takes_time),
        (project.settings, miss_cost(project), encoder_for(project, Recipe())),
        ([photo.key for photo in (*rest.photos, *fold)], rest.labels),
    )
    name = hashlib.sha256(repr(described).encode()).hexdigest()[:16]
    path = project.folder / "cache" / "comparisons" / f"{name}.json"
    with suppress(FileNotFoundError, ValueError):
        return dict(json.loads(path.read_bytes()))
    with workspace_for(project, minutes) as space:
        fitted = fit(space, method.recipe, method.encoder, rest)
        assert fitted
        model = costed(project, fitted.model, miss_cost(project))
        shares = model.probabilities(project, fold)
        if lost := [photo for photo in fold if photo.id not in shares]:
            raise out_of_reach(lost)
        predicted = {WHOLE_FOLD: model.decide([shares[photo.id] for photo in fold]).tolist()}
        predicted |= _under_stress(project, model, fold[:STRESSED_PER_FOLD])
    write_whole(path, json.dumps(predicted).encode())
    return predicted


def _under_stress(project: Project, model: Model, photos: list[Photo]) -> Predicted:
    view, grader = view_of(project, model.encoder), Grader(project, model, quick=True)

    def versions(photo: Photo) -> Pixels:
        try:
            with open_photo(photo.file(project) or "") as original:
                image = upright(original, max(STRESS_SIDE, *view.size), 1).copy()
        except UNREADABLE:
            raise out_of_reach([photo]) from None
        image.info.clear()  # It is upright and in sRGB already.
        return np.stack(
            [view.of(change(image, int(photo.id, 16))) for change in CONDITIONS.values()]
        )

    labels = [
        model.decide(list(grader.probabilities(pixels)))
        for batch in in_batches(versions, photos, "Changing the photos")
        for _, pixels in batch
    ]
    return dict(zip(CONDITIONS, np.transpose(labels).tolist(), strict=True))
