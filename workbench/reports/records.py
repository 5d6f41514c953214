"""Lists: the queue, the raters and their differences."""

import os
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from workbench.analysis.agreement import agreement
from workbench.reports.figures import Figure, listing
from workbench.store.answers import Labels, Origin
from workbench.store.photos import Photo, photos_by_id
from workbench.store.project import Project
from workbench.store.queue import reviews, waiting, waiting_for_review
from workbench.support.formatting import counted, decimal

UNSIGNED = {Origin.IMPORT: "imported grade", Origin.FIELD: "field score"}


def short_path(path: str) -> str:
    return os.sep.join(path.split(os.sep)[-2:])


def file_name(photo: Photo) -> str:
    return short_path(photo.paths[0]) if photo.paths else photo.id


def _names(project: Project, ids: Iterable[str]) -> dict[str, str]:
    return {photo.id: file_name(photo) for photo in photos_by_id(project, ids)}


def queue(project: Project, labels: Labels) -> Figure:
    picks = waiting(project, labels)
    names = _names(project, [pick["photo_id"] for pick in picks])
    rows = (
        {
            "Batch": pick["batch"],
            "Photo": names[pick["photo_id"]],
            "Why": pick["reason"],
            "In Label Studio": bool(pick["sent_to"]),
        }
        for pick in picks
        if pick["photo_id"] in names
    )
    caption = "Raters see neither these reasons nor which photos belong to the audit."
    return listing("All that wait", caption, rows)


def raters(project: Project) -> list[Figure]:
    agreed, found = agreement(project), []
    if agreed.kappa:
        kind = "Weighted kappa" if project.scale.ordered else "Kappa"
        words = f"{kind} is {decimal(agreed.kappa)}, on {agreed.photos:,} photos graded twice."
        found.append(Figure("Do raters agree?", words))
    elif agreed.raters:
        words = "Too few photos were graded twice to say."
        found.append(Figure("Do raters agree?", words, hint=agreed.note))
    if agreed.raters:
        table = pd.DataFrame(
            {
                "Rater": one.rater,
                "Grades": one.grades,
                "Hours": f"{one.hours:.2f}" if one.hours else "not timed",
                "Shared photos": one.shared,
                "Grades above the others": decimal(one.bias) if one.bias else "no figure",
            }
            for one in agreed.raters
        )
        caption = "A rater whose interval lies above 0 grades more severely than the others."
        found.append(Figure("Each rater", caption, table))
    return found + _imported(project)


def _imported(project: Project) -> list[Figure]:
    grades = [a for a in Labels(project).standing if a.kind == "grade" and a.origin in UNSIGNED]
    if not grades:
        return []
    table = pd.DataFrame(
        {"From": short_path(source), "Kind": UNSIGNED[origin], "Grades": count}
        for (source, origin), count in Counter((a.source, a.origin) for a in grades).items()
    )
    caption = (
        f"{counted(len(grades), 'grade')} came from tables or folders. They have no times, and do "
        "not count towards agreement."
    )
    return [Figure("Imported grades", caption, table)]


def disputes(project: Project) -> Figure:
    labels = Labels(project)
    reasons = {row["photo_id"]: row["reason"] for row in reviews(project)}
    names = _names(project, reasons)
    pending = {row["photo_id"] for row in waiting_for_review(project, labels)}
    rows = (
        {
            "Photo": names[key],
            "Why": reason,
            "State": "waiting" if key in pending else "closed",
            "Label now": project.scale.classes[labels.of[key]] if key in labels.of else "none",
        }
        for key, reason in reasons.items()
        if key in names
    )
    caption = "The senior rater settles these in the Review project in Label Studio."
    return listing("Differences and second looks", caption, rows)
