"""The report's methods: what was done in this project, in words for a paper."""

from workbench.analysis.evaluation import evaluate
from workbench.analysis.status import Status, status
from workbench.models.storing import load_model
from workbench.reports.budget import expert_hours
from workbench.reports.wording import cost_in_force
from workbench.store.answers import Labels
from workbench.store.photos import all_photos
from workbench.store.project import Project
from workbench.store.versions import QUICK, Version, stored_model
from workbench.support.formatting import counted
from workbench.training.recipe import Recipe

STACKED = (
    "The features stayed frozen. Linear heads were fitted on them, and weighed by their held-out "
    "scores in a multinomial logit (stacked generalisation; Wolpert 1992). The rule that turns "
    "probabilities into a grade maximises the expected macro-F1."
)
PATCH_HEAD = (
    "One head finds damage patch by patch, and grades a photo by the logarithm of its area."
)


def methods(project: Project) -> list[str]:
    now, paragraphs = status(project), []
    if project.recall("demo"):
        paragraphs.append("This is a demonstration: known labels stood in for the expert.")
    paragraphs.append(_photos_and_grades(project, now))
    if now.model:
        paragraphs += [_model(project, now, now.model), _accuracy(project)]
    return paragraphs


def _photos_and_grades(project: Project, now: Status) -> str:
    scale, labels = project.scale, Labels(project)
    sentences = [
        f"The project has {counted(now.photos, 'photo')} in {counted(now.groups, 'group')}; a "
        "group is a plant, a burst or a set of near-duplicates."
    ]
    if unnamed := sum(photo.plant is None for photo in all_photos(project)):
        sentences.append(
            f"No plant was named for {counted(unnamed, 'photo')}, so repeat shots of a plant may "
            "flatter the figures."
        )
    hours = expert_hours(labels)
    timed = f", with {hours:.1f} hours recorded in Label Studio" if hours else ""
    sentences.append(
        f"{counted(now.labelled, 'photo')} got a label, from {counted(now.spent, 'grade')}{timed}."
    )
    if labels.marks:
        sentences.append(f"Raters pointed at the damage on {counted(len(labels.marks), 'photo')}.")
    classes = ", ".join(f'"{name}" ({count:,})' for name, count in now.by_class.items())
    if scale.numeric:
        unit = "percentage" if scale.numeric.unit == "percent" else "count"
        sentences.append(f"Severity is a {unit}. Its bands, with their labels, are {classes}.")
    else:
        order = " in rising severity" if scale.ordered else ""
        sentences.append(f"The classes{order}, with their labels, are {classes}.")
    return " ".join(sentences)


def _model(project: Project, now: Status, model: Version) -> str:
    loaded, recipe = load_model(project), stored_model(project, model.id).recipe
    encoder = loaded.encoder
    backbones = ", ".join(dict.fromkeys(branch.name for branch in encoder.branches))
    sentences = [
        f"Model {model.id} ({model.kind}) was fitted on {counted(model.labels, 'label')}, with "
        f"features from {backbones}, at {encoder.width} x {encoder.height} pixels."
    ]
    if encoder.steps:
        sentences.append(f"Photos were prepared by {', '.join(encoder.steps)}.")
    if model.kind == QUICK and recipe:
        sentences.append(STACKED)
    elif recipe:
        settings = Recipe.model_validate_json(recipe).model_dump_json(exclude_none=True)
        sentences.append(f"Its recipe was {settings}.")
    else:  # Such a model dates from before format 3.
        sentences.append("It has a calibrated linear head.")
    if loaded.meters:
        sentences.append(PATCH_HEAD)
    return " ".join([*sentences, cost_in_force(now.miss_cost)]).strip()


def _accuracy(project: Project) -> str:
    scored = evaluate(project)
    if not scored.accuracy:
        return "Its accuracy could not be measured."
    sentences = [f"Its accuracy is {scored.figures['Accuracy']}.", scored.about]
    if scored.basis == "audit":
        sentences.append(
            f"Each group was held out for the audit with probability {project.settings.audit:g} "
            f"(seed {project.settings.seed}), and then took no part in training or in any "
            "automatic choice of model. Audit photos were graded without sight of its answer."
        )
        if scored.model.pinned:
            sentences.append("The model was pinned by hand, which may flatter these figures.")
    sentences.append(
        "Intervals are 95%, from a Bayesian bootstrap of groups that allows for one further group "
        "at each end."
    )
    return " ".join(sentences)
