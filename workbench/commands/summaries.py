"""`summary`, `trial` and `scout`: the results, the files that hold them, and the design."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from workbench.analysis.scouting import Scouted, scouting_of
from workbench.analysis.summarising import Summary, summary_of
from workbench.analysis.trials import TrialResults, trial_of
from workbench.selection.batches import Batch
from workbench.selection.cells import as_names
from workbench.selection.checks import draw_checks, latest_visits
from workbench.selection.surveying import Evidence
from workbench.store.outputs import check_output, write_table
from workbench.store.project import SETTINGS_FILE, Project
from workbench.store.scales import Section
from workbench.store.settings import Scouting, Trial, validated, with_section
from workbench.support.errors import WorkbenchError
from workbench.support.files import write_whole
from workbench.support.spreadsheets import TABLE_SUFFIXES

File = str | Path | None
NO_RULE = "Name the rule, as in `workbench scout --by block --grade 2 --percent 30`."


def summary(
    project: Project, by: str | Sequence[str] = (), out: File = None, force: bool = False
) -> Summary:
    """One row for each combination of the columns' values; without columns, one for all photos."""
    _check(project, "summary", force, out)
    found = summary_of(Evidence(project), as_names(by))
    if out:
        write_table(project, out, found.table(), "summary", force)
    return found


def trial(
    project: Project,
    treatment: str | None = None,
    block: str | None = None,
    plot: str | None = None,
    control: str | None = None,
    date: str | None = None,
    before: str | None = None,
    measure: str = "",
    out: File = None,
    plots: File = None,
    force: bool = False,
) -> TrialResults:
    """What is given of the design is kept in workbench.toml, and the rest is read from there."""
    _check(project, "trial", force, out, plots)
    given = {"treatment": treatment, "block": block, "plot": plot, "control": control}
    given |= {"date": date, "before": before}
    changes = {key: value for key, value in given.items() if value is not None}
    design = validated(Trial, project.settings.trial.model_dump() | changes, "the options")
    if not design.treatment:
        raise WorkbenchError(
            "Name the design, as in `workbench trial --treatment treatment --block block "
            "--plot plot --control untreated`."
        )
    earlier = project.settings
    try:
        project.settings = earlier.model_copy(update={"trial": design})  # It says what a plot is.
        found = trial_of(Evidence(project), design, measure)
    finally:
        project.settings = earlier
    _keep(project, "trial", design)
    for path, rows in ((out, found.table()), (plots, found.plot_table)):
        if path:
            write_table(project, path, rows, "trial", force)
    return found


def scout(
    project: Project,
    by: str | Sequence[str] | None = None,
    grade: str | None = None,
    percent: float | None = None,
    out: File = None,
    force: bool = False,
) -> Scouted:
    """What is given of the rule is kept in workbench.toml, and the rest is read from there."""
    _check(project, "scout", force, out)
    given = {"by": None if by is None else as_names(by), "grade": grade, "percent": percent}
    changes = {key: value for key, value in given.items() if value is not None}
    rule = validated(Scouting, project.settings.scouting.model_dump() | changes, "the options")
    if not rule.by:
        raise WorkbenchError(NO_RULE)
    found = scouting_of(Evidence(project), rule)
    _keep(project, "scouting", rule)
    if out:
        write_table(project, out, found.table(), "scout", force)
    return found


def pick_scouting_checks(project: Project, count: int) -> Batch:
    """Checks for the blocks whose verdict needs more grades, from their latest date."""
    rule = project.settings.scouting
    if not rule.by:
        raise WorkbenchError(NO_RULE)
    with project.lock("pick"):
        evidence = Evidence(project)
        wanted = {one.values: one.more_grades for one in scouting_of(evidence, rule).blocks}
        cells = evidence.cells(*latest_visits(evidence, rule.by), with_pending=True)
        short = np.array([wanted[values] for values in cells.split.values])
        short -= cells.survey.cells.sum(evidence.pending[cells.counted]).astype(int)
        return draw_checks(evidence, cells, count, short.clip(min=0))


def _check(project: Project, kind: str, force: bool, *paths: File) -> None:
    named = [Path(path) for path in paths if path]
    if len({path.resolve() for path in named}) < len(named):
        raise WorkbenchError(f"Each table needs a file of its own; got {named[0]} twice.")
    for path in named:
        check_output(project, path, kind, force, TABLE_SUFFIXES)


def _keep(project: Project, name: str, section: Section) -> None:
    if getattr(project.settings, name) != section:
        path = project.folder / SETTINGS_FILE
        write_whole(path, with_section(path, name, section).encode())
        project.settings = project.settings.model_copy(update={name: section})
