"""`train --finetune` and `train --small`."""

import time
from dataclasses import replace

import numpy as np
from sklearn.model_selection import GroupKFold

from active_learning.arrays import Floats
from active_learning.decision import macro_f1_rule
from workbench.backbones.features import decoded
from workbench.backbones.spec import Branch, input_size, working_encoder
from workbench.errors import WorkbenchError
from workbench.labels.answers import Labels
from workbench.photos.catalogue import Photo, lot, out_of_reach, training_photos
from workbench.project.folder import Project
from workbench.training.inputs import training_inputs
from workbench.training.model import averaged, load_model, save_model
from workbench.training.quick import QuickFit, TooFewLabels, fit_quick, with_network
from workbench.training.versions import NETWORK, Version, version
from workbench.tuning import workspace
from workbench.tuning.learner import Lesson
from workbench.tuning.networks import Plan, Validation, train_network

MINUTES = 20
FOLDS = 5
MIN_GROUPS = 20
NETWORK_BRANCH = Branch("mobilenetv3_large_100.ra_in1k", shallow=True)
SMALL_SIZE = 480
"""Up to this size the default network needs less arithmetic than EfficientNetV2-B0 at 256 px."""


def finetune(
    project: Project,
    minutes: float | None = None,
    backbone: str | None = None,
    size: int | None = None,
    members: int = 1,
    from_scratch: bool = False,
    teach: bool = True,
    unattended: bool = False,
) -> Version | None:
    """Fine-tunes networks and averages them with the quick head.

    With `teach`, they also learn the head's probabilities for the unlabelled photos.
    Later calls of `train` keep the networks only if they have overtaken the head. Unattended,
    this only stores them. Under torchrun, all processes but the first return None.
    """
    deadline = time.monotonic() + 60 * (minutes or MINUTES)
    if (size or 0) > project.scale.size:
        raise WorkbenchError(
            f"The size must be at most the project's, {project.scale.size}; got {size}. "
            "Raise `size` in workbench.toml to go higher."
        )
    branch = Branch(backbone) if backbone else NETWORK_BRANCH
    branch = replace(branch, zoom=size / project.scale.size if size else 1.0)
    with workspace.exclusive(project):
        labels = Labels(project)
        quick = fit_quick(project, working_encoder(project), labels)
        pool, shape = quick.pool, quick.model.encoder.size
        groups = pool.groups[pool.labelled]
        if len(set(groups)) < MIN_GROUPS or not pool.informed:
            raise TooFewLabels(
                f"Fine-tuning needs two classes and labels from {MIN_GROUPS} groups; there are "
                f"{len(set(groups))} groups. `workbench train` works with fewer."
            )
        ids = [photo.id for photo in quick.embedded.photos]
        taught = dict(zip(ids, pool.probabilities, strict=True))
        lesson, ids = _lesson(project, quick.embedded.photos, taught, labels, shape)
        if not teach:
            lesson = lesson.without(lesson.guessed)
        seed = project.settings.seed
        folds = GroupKFold(FOLDS, shuffle=True, random_state=seed).split(groups, groups=groups)
        networks = []
        for number, (_, fold) in zip(range(members), folds, strict=False):
            seconds = max(0.95 * (deadline - time.monotonic()) / (members - number), 1)
            plan = Plan(branch, shape, seconds, seed + 2 * number, from_scratch)
            validation = _validation(quick, lesson, ids, groups[fold])
            networks.append(train_network(project, plan, lesson, ids, validation))
        if not workspace.is_first_process():
            return None
        # Each label is judged by the one member that was validated on it.
        held_out = networks[0].held_out | {
            key: row for member in networks for key, row in member.held_out.items() if row[0] >= 0
        }
        network = replace(averaged(networks), held_out=held_out)
        blend = with_network(project, quick, network, labels)
        with project.transaction():
            number = save_model(project, network, NETWORK, "", labels.spent, blend.verdict)
            if blend.overtaken:
                project.remember("network", number)
            if not unattended:
                inputs = training_inputs(project, labels) if blend.overtaken else ""
                back = "" if blend.overtaken else " `workbench train` goes back to the quick head."
                verdict = blend.verdict + back
                number = save_model(
                    project,
                    blend.model,
                    "fine-tuned",
                    inputs,
                    labels.spent,
                    verdict,
                    pool.forecast,
                )
                project.remember("model", number)
    return version(project, number)


def distil(
    project: Project,
    minutes: float | None = None,
    backbone: str | None = None,
    size: int | None = None,
) -> Version | None:
    """Teaches one small network what the model in use knows, and puts it into use."""
    deadline = time.monotonic() + 60 * (minutes or MINUTES)
    teacher, source = load_model(project, cost=1), version(project).id
    if teacher.classes != project.scale.classes:
        raise WorkbenchError("The classes have changed since this model. Run `workbench train`.")
    shape = input_size(project, size or min(project.scale.size, SMALL_SIZE))
    with workspace.exclusive(project):
        labels, photos = Labels(project), training_photos(project)
        taught = teacher.probabilities(project, photos)
        lesson, ids = _lesson(project, [p for p in photos if p.id in taught], taught, labels, shape)
        branch, seconds = (
            Branch(backbone) if backbone else NETWORK_BRANCH,
            deadline - time.monotonic(),
        )
        plan = Plan(branch, shape, max(0.95 * seconds, 1), project.settings.seed)
        student = train_network(project, plan, lesson, ids, None)
        if not workspace.is_first_process():
            return None
        learnt = student.probabilities(project, photos)
        seen = lesson.targets[lesson.labelled].sum(axis=0) > 0
        rule = macro_f1_rule(np.array(list(learnt.values())), seen)
        student = replace(student, classifier=replace(student.classifier, rule=rule))
        same = student.decide([learnt[k] for k in ids]) == teacher.decide([taught[k] for k in ids])
        verdict = (
            f"It agrees with model {source} on {same.mean():.1%} of the photos it learnt from."
        )
        with project.transaction():
            number = save_model(project, student, "small", "", labels.spent, verdict)
            project.remember("model", number)
    return version(project, number)


def _lesson(
    project: Project,
    photos: list[Photo],
    taught: dict[str, Floats],
    labels: Labels,
    size: tuple[int, int],
) -> tuple[Lesson, list[str]]:
    """Every labelled photo and a sample of the rest, and the id in each row."""
    usable = [photo for photo in photos if photo.paths and photo.id not in labels.ungradable]
    usable.sort(key=lambda photo: (photo.id not in labels.of, lot(project, "lesson", photo.id)))
    usable = usable[: max(workspace.MAX_PHOTOS, len(labels.of))]
    keys, pixels = workspace.pixel_store(project, decoded(project, usable, size, "Reading"), size)
    id_of = {photo.key: photo.id for photo in usable}
    ids = [id_of[key] for key in keys]
    if unread := (labels.of.keys() & id_of.values()) - set(ids):
        raise out_of_reach([photo for photo in usable if photo.id in unread])
    known = np.array([key in labels.of for key in ids])
    exact = np.eye(len(project.scale.classes))
    targets = np.array([exact[labels.of[key]] if key in labels.of else taught[key] for key in ids])
    return Lesson(pixels, targets, np.flatnonzero(known), np.flatnonzero(~known)), ids


def _validation(quick: QuickFit, lesson: Lesson, ids: list[str], groups: np.ndarray) -> Validation:
    pool = quick.pool
    place = {photo.id: row for row, photo in enumerate(quick.embedded.photos)}
    in_pool = np.array([place[key] for key in ids])
    outside = ~np.isin(pool.groups[pool.labelled], groups)
    teacher = replace(pool, labelled=pool.labelled[outside], labels=pool.labels[outside])
    targets = lesson.targets.copy()
    targets[lesson.guessed] = teacher.probabilities[in_pool[lesson.guessed]]
    held = np.flatnonzero(np.isin(pool.groups[in_pool], groups))
    return Validation(
        np.intersect1d(held, lesson.labelled), replace(lesson, targets=targets).without(held)
    )
