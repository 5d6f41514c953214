"""Lists: the queue, the raters and their differences, and the project's history."""

import os

from exporters.runtime.bundle import MANIFEST, Bundle
from workbench.analysis.agreement import agreement
from workbench.reports.figures import Figure, listing
from workbench.store.answers import Labels
from workbench.store.passes import passes
from workbench.store.photos import Photo, photos_by_id
from workbench.store.project import Project
from workbench.store.queue import waiting, waiting_for_review
from workbench.store.scales import CANNOT_GRADE
from workbench.store.versions import versions
from workbench.support.formatting import decimal

RECENT_PASSES = 200


def short_path(path: str) -> str:
    return os.sep.join(path.split(os.sep)[-2:])


def file_name(photo: Photo) -> str:
    return short_path(photo.paths[0]) if photo.paths else photo.id


def _names(project: Project, table: str) -> dict[str, str]:
    ids = [key for (key,) in project.db.execute(f"SELECT photo_id FROM {table}")]
    return {photo.id: file_name(photo) for photo in photos_by_id(project, ids)}


def queue(project: Project) -> list[Figure]:
    names = _names(project, "picks")
    rows = (
        {
            "Batch": row["batch"],
            "Photo": names[row["photo_id"]],
            "Why": row["reason"],
            "In Label Studio": bool(row["sent_to"]),
        }
        for row in waiting(project, Labels(project))
    )
    caption = "Raters see neither these reasons nor which photos belong to the audit."
    return [
        listing(
            "Waiting for a grade",
            caption,
            rows,
            "Nothing waits. Run `workbench pick -n 20`, or leave `workbench up` running.",
        )
    ]


def raters(project: Project) -> list[Figure]:
    agreed = agreement(project)
    kind = "Weighted kappa" if project.scale.ordered else "Kappa"
    summary = (
        f"{kind} is {decimal(agreed.kappa)}, on {agreed.photos} photos graded twice."
        if agreed.kappa
        else agreed.note
    )
    rows = (
        {
            "Rater": one.rater,
            "Grades": one.grades,
            "Hours": round(one.hours, 2),
            "Shared photos": one.shared,
            "Grades above the others": decimal(one.bias) if one.bias else "no figure",
        }
        for one in agreed.raters
    )
    caption = "A rater whose interval lies above 0 grades more severely than the others."
    return [
        Figure("Do raters agree?", summary),
        listing(
            "Each rater",
            caption,
            rows,
            "Nobody has graded yet. `workbench raters EMAIL` makes an account.",
        ),
    ]


def disputes(project: Project) -> list[Figure]:
    labels, names = Labels(project), _names(project, "reviews")
    pending = {row["photo_id"] for row in waiting_for_review(project, labels)}
    rows = (
        {
            "Photo": names[key],
            "Why": reason,
            "State": "waiting" if key in pending else "closed",
            "Label now": project.scale.classes[labels.of[key]]
            if key in labels.of
            else CANNOT_GRADE,
        }
        for key, reason in project.db.execute(
            "SELECT photo_id, reason FROM reviews ORDER BY id DESC"
        )
        if key in names
    )
    caption = "The senior rater settles these in the Review project in Label Studio."
    return [
        listing(
            "Differences and second looks",
            caption,
            rows,
            "There are none. `workbench review` looks for labels that seem wrong.",
        )
    ]


def models(project: Project) -> list[Figure]:
    rows = (
        {
            "Model": v.id,
            "In use": v.current,
            "Trained": _time(v.at),
            "Kind": v.kind,
            "Labels": v.labels,
            "Verdict": v.verdict,
        }
        for v in reversed(versions(project))
    )
    return [
        listing(
            "Models",
            "`workbench models --use N` rolls back.",
            rows,
            "There are none yet. Run `workbench train`.",
        )
    ]


def operations(project: Project) -> list[Figure]:
    current = (project.folder / "exports" / "current").resolve()
    bundles = (
        {
            "Bundle": path.parent.name,
            "Current": path.parent == current,
            "Precisions": ", ".join(Bundle(str(path.parent)).manifest["graphs"]),
        }
        for path in sorted(project.folder.glob(f"exports/model-*/{MANIFEST}"))
    )
    recent = (
        {
            "Started": _time(one.at),
            "Times": one.count,
            "Done": " ".join(one.done) or "Nothing had changed.",
            "Failed": " ".join(one.failed),
        }
        for one in reversed(passes(project)[-RECENT_PASSES:])
    )
    return [
        listing(
            "Bundles",
            "In the project's exports folder.",
            bundles,
            "There are none yet. Run `workbench export`.",
        ),
        listing(
            "Unattended passes",
            "Newest first.",
            recent,
            "There are none yet. `workbench up` schedules them.",
        ),
    ]


def _time(stamp: str) -> str:
    return stamp[:16].replace("T", " ") + " UTC"
