"""How the model fares with each camera, site and date, and which of them are new to it."""

from workbench.analysis.conditions import accuracy_by_condition
from workbench.reports.figures import Figure, listing
from workbench.store.conditions import new_conditions
from workbench.store.project import Project
from workbench.support.formatting import percent


def figures(project: Project) -> list[Figure]:
    found = []
    if new := new_conditions(project):
        sentences = " ".join(one.sentence for one in new)
        found.append(Figure("New conditions", sentences, warning=True))
    rows = [
        {
            "Condition": one.condition.name,
            "Photos": one.condition.photos,
            "Training labels": one.condition.labels,
            "Audit photos": one.scored,
            "Accuracy": percent(one.accuracy) if one.accuracy else "too few for a figure",
            "Unlike the labelled": "yes" if one.new else "",
        }
        for one in accuracy_by_condition(project)
    ]
    caption = "On each one's audit photos, with 95% intervals."
    if rows:
        found.append(listing("Accuracy by camera, site and date", caption, rows, ""))
    return found
