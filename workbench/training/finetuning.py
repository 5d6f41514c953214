"""`train --finetune` and `train --small`."""

from dataclasses import replace

import numpy as np

from workbench.features.spec import NETWORK_BRANCH, Branch, input_size, working_encoder
from workbench.models.model import Model, load_model, save_model
from workbench.models.warming import warm_cache
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.settings import validated
from workbench.store.splits import training_set
from workbench.store.versions import FINE_TUNED, NETWORK, SMALL, Version, put_into_use, version
from workbench.support.errors import WorkbenchError
from workbench.training.ensembles import Ensemble
from workbench.training.inputs import training_inputs
from workbench.training.lessons import lesson_of
from workbench.training.networks import Fold, Plan, Training
from workbench.training.pipeline import encoder_for
from workbench.training.quick import fit_quick, with_macro_f1_rule, with_network
from workbench.training.recipe import Network, Recipe, read_recipe
from workbench.training.workspace import is_first_process, workspace_for

MINUTES = 20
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
    usual = read_recipe("finetune", laptop=False).network or Network()
    values = {"network": usual.model_dump() | {"folds": members, "taught": teach}, "size": size}
    recipe = validated(
        Recipe, values | {"backbones": [backbone] if backbone else []}, "the options"
    )
    encoder = encoder_for(project, recipe)
    with workspace_for(project, minutes or MINUTES) as space:
        labels = Labels(project)
        training = training_set(project, labels)
        quick = fit_quick(project, working_encoder(project), training)
        network, _ = Ensemble(space, recipe, encoder, training, from_scratch).fit()
        if not is_first_process():
            return None
        blend = with_network(project, quick, network, labels.of)
        with project.transaction():
            number = save_model(project, network, NETWORK, "", labels.spent, blend.verdict)
            if blend.overtaken:
                project.remember("network", number)
            if not unattended:
                inputs = training_inputs(project, labels) if blend.overtaken else ""
                back = "" if blend.overtaken else " `workbench train` goes back to the quick head."
                verdict, forecast = blend.verdict + back, quick.pool.forecast
                number = save_model(
                    project, blend.model, FINE_TUNED, inputs, labels.spent, verdict, forecast
                )
                put_into_use(project, number)
    warm_cache(project)
    return version(project, number)


def distil(
    project: Project,
    minutes: float | None = None,
    backbone: str | None = None,
    size: int | None = None,
    unattended: bool = False,
) -> Version | None:
    """Teaches one small network what the model in use knows.

    It goes into use, unless `unattended`.
    """
    teacher, source = load_model(project, cost=1), version(project).id
    if teacher.classes != project.scale.classes:
        raise WorkbenchError("The classes have changed since this model. Run `workbench train`.")
    width, height = input_size(project, size or min(project.scale.size, SMALL_SIZE))
    encoder = replace(teacher.encoder, width=width, height=height)
    with workspace_for(project, minutes or MINUTES) as space:
        labels = Labels(project)
        training, inputs = training_set(project, labels), training_inputs(project, labels)
        taught = teacher.probabilities(project, training.photos)
        lesson = lesson_of(project, encoder, training, with_pool=True).taught(taught)
        branch, settings = (
            Branch(backbone) if backbone else NETWORK_BRANCH,
            Network(ordinal=project.scale.ordered),
        )
        plan = Plan(branch, encoder.size, settings, project.settings.seed)
        member = Training(space, plan, Fold(lesson, np.zeros(0, int)), 1).run().member()
        if not is_first_process():
            return None
        unknown = dict.fromkeys(training.labels, np.full(len(teacher.classes), np.nan))
        encoder = replace(encoder, branches=(member.branch,))
        student = Model(teacher.classes, encoder, member.classifier, unknown)
        student = with_macro_f1_rule(project, student, training.photos, training.labels.values())
        learnt = student.probabilities(project, [p for p in lesson.photos if p.id in taught])
        same = student.decide(list(learnt.values())) == teacher.decide([taught[k] for k in learnt])
        verdict = (
            f"It agrees with model {source} on {same.mean():.1%} of the photos it learnt from."
        )
        with project.transaction():
            number = save_model(project, student, SMALL, f"{inputs} {SMALL}", labels.spent, verdict)
            if not unattended:
                put_into_use(project, number)
    warm_cache(project)
    return version(project, number)
