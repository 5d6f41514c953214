"""`sweep`: accuracy against latency, over backbones and input sizes."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from active_learning import metrics
from active_learning.arrays import numbered
from exporters.runtime.benchmark import timings
from exporters.runtime.bundle import MANIFEST, Bundle
from exporters.runtime.grading import BATCH
from exporters.targets import TARGETS
from workbench.analysis.evaluation import card_scores
from workbench.analysis.results import Sweep, Trial
from workbench.analysis.saved import latest, save
from workbench.deployment.exporting import write_model
from workbench.importers.latencies import read_latencies
from workbench.models.storing import load_model, save_model
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.settings import validated
from workbench.store.splits import TrainingSet, training_set
from workbench.store.versions import TRIAL, model_with_inputs
from workbench.support.errors import Busy, WorkbenchError, listed
from workbench.support.progress import say
from workbench.training.inputs import training_inputs
from workbench.training.pipeline import encoder_for, fit
from workbench.training.recipe import Recipe, recipe_file, suited_recipe
from workbench.training.workspace import alone, workspace_for

BACKBONES = [
    "tf_efficientnetv2_b0.in1k",
    "xception41.tf_in1k",
    "mobilenetv3_large_100.ra_in1k",
]
SIZES = [256, 480]
MINUTES = 60
MIN_GROUPS, MOST_TRIALS, UNLABELLED = 20, 200, 1000
REAL_TIME_MS = 50


def run_sweep(
    project: Project,
    backbones: Sequence[str] = (),
    sizes: Sequence[int] = (),
    recipe: str | Path | None = None,
    minutes: float | None = None,
    latencies: str | Path | None = None,
    target: str = "onnx",
) -> Sweep:
    """Stores a model and a bundle for each pair, and puts none into use. Finished pairs are kept.

    Each pair gets the quick head, or is trained by `recipe`. `latencies` is a table with `model`
    and `ms`; given alone, it goes with the last sweep.
    """
    alone("sweep")
    if target not in TARGETS:
        raise WorkbenchError(f"The target must be one of {', '.join(TARGETS)}; got {target!r}.")
    measured = read_latencies(Path(latencies)) if latencies else None
    if measured and not (backbones or sizes or recipe):
        if not (last := latest(project, Sweep)):
            raise WorkbenchError("There is no sweep for these latencies. Run `workbench sweep`.")
        return _concluded(project, last, measured)
    backbones, sizes = list(dict.fromkeys(backbones or BACKBONES)), sorted(set(sizes or SIZES))
    if len(backbones) * len(sizes) > MOST_TRIALS:
        raise WorkbenchError(f"A sweep has at most {MOST_TRIALS} pairs of backbone and size.")
    base, title = suited_recipe(recipe_file(recipe or "default"), None)
    values = base.model_dump()
    if base.network:  # Each backbone is to be judged alone.
        values["network"]["with_quick_head"] = False
    recipes = {
        (name, size): validated(Recipe, values | {"backbones": [name], "size": size}, "the sizes")
        for name, size in product(backbones, sizes)
    }
    training = training_set(project, Labels(project), sample=UNLABELLED)
    training.require(MIN_GROUPS, "A sweep")
    trials, failed = [], {}
    for (name, size), one in recipes.items():
        say(f"{name} at {size} pixels")
        try:
            number = _fitted(project, one, training, (minutes or MINUTES) / len(recipes))
            ms = _latency(project, number, target, training)
        except Busy:
            raise
        except WorkbenchError as error:
            failed[f"{name} at {size}"] = str(error)
        else:
            trials.append(_scored(project, number, training, name, size, ms))
    if not trials:
        raise WorkbenchError(
            f"No model could be made:{listed(list(map(': '.join, failed.items())))}"
        )
    return _concluded(project, Sweep(backbones, sizes, title, trials, False, {}, failed), measured)


def _fitted(project: Project, recipe: Recipe, training: TrainingSet, minutes: float) -> int:
    labels, encoder = Labels(project), encoder_for(project, recipe)
    described = (
        training_inputs(project, labels, False),
        recipe,
        encoder,
        minutes * recipe.takes_time,
    )
    inputs = f"sweep {hashlib.sha256(repr(described).encode()).hexdigest()[:24]}"
    if same := model_with_inputs(project, inputs):
        return same
    with workspace_for(project, minutes) as space:
        fitted = fit(space, recipe, encoder, training)
        assert fitted
        verdict, stored = (
            f"Sweep: {recipe.backbones[0]} at {recipe.size}.",
            recipe.model_dump_json(),
        )
        return save_model(project, fitted.model, TRIAL, stored, inputs, labels.spent, verdict)


def _latency(project: Project, number: int, target: str, training: TrainingSet) -> float:
    folder = project.folder / "exports" / "sweep" / f"model-{number}-{target}"
    known = project.recall(key := f"latency of {folder.name}")
    if known is None or not (folder / MANIFEST).exists():
        write_model(project, card_scores, target, folder, model=number)
    if known is None:
        files = [str(file) for photo in training.photos[:BATCH] if (file := photo.file(project))]
        _, by_batch = timings(Bundle(str(folder)), files, sizes=[BATCH], repeats=3)
        project.remember(key, known := by_batch[str(BATCH)]["total"])
    return float(known)


def _scored(
    project: Project, number: int, training: TrainingSet, backbone: str, size: int, ms: float
) -> Trial:
    model, scale = load_model(project, number), project.scale
    out_of_fold, classes = model.fairly_held_out, len(model.classes)
    photos = [photo for photo in training.labelled if photo.id in out_of_fold]
    estimate = partial(
        metrics.estimate,
        truth=np.array([training.labels[photo.id] for photo in photos]),
        predicted=model.decide([out_of_fold[photo.id] for photo in photos]),
        groups=numbered(photo.group_id for photo in photos),
        classes=classes,
    )
    missed = estimate(metrics.missed(classes, scale.healthy_number)) if scale.can_miss else None
    accuracy, recall = estimate(metrics.accuracy), estimate(metrics.macro_recall)
    return Trial(number, backbone, size, len(photos), accuracy, recall, missed, ms)


def _concluded(project: Project, found: Sweep, measured: dict[int, float] | None) -> Sweep:
    if measured:
        if measured.keys().isdisjoint(one.model for one in found.trials):
            known = ", ".join(str(one.model) for one in found.trials)
            raise WorkbenchError(f"The latencies name none of this sweep's models: {known}.")
        trials = [replace(one, ms=measured.get(one.model)) for one in found.trials]
        found = replace(found, trials=trials, on_device=True)
    ranked = sorted(found.trials, key=lambda one: (-one.accuracy.value, one.ms or np.inf))
    missing = [(one.missed.value, place) for place, one in enumerate(ranked) if one.missed]
    decisions = {
        "Most accurate": ranked[0].model,
        "Real time": next(
            (one.model for one in ranked if (one.ms or np.inf) <= REAL_TIME_MS), None
        ),
        "Fewest missed": ranked[min(missing)[1]].model if missing else None,
    }
    return save(project, replace(found, decisions=decisions))
