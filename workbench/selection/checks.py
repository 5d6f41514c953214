"""`pick --by`: random check photos, drawn where they narrow a summary's intervals most."""

from collections.abc import Callable, Sequence

import numpy as np

from active_learning.arrays import Bools, Floats, Ints, rows_by_group
from active_learning.prevalence import Partition
from active_learning.sampling import Stratum, allocate, chance_levels, spread_sample
from workbench.models.warming import PAGE_SAMPLE
from workbench.selection.batches import MAX_BATCH, Batch, Picked
from workbench.selection.cells import Split, as_names
from workbench.selection.surveying import Cells, Evidence
from workbench.store.checks import CHECK_REASON, RecordedDraw, record_checks
from workbench.store.photos import all_photos, lot
from workbench.store.project import Project
from workbench.store.queue import Request, offered, reserve
from workbench.support.errors import WorkbenchError

DOUBT_FLOOR = 0.5
"""A model may be sure and wrong, so no cell's errors are expected below this share of the mean."""


def pick_checks(project: Project, count: int, by: str | Sequence[str]) -> Batch:
    """Reserves up to `count` checks. Raters cannot tell them from other photos."""
    with project.lock("pick"):
        evidence = Evidence(project)
        split = evidence.columns.split(as_names(by))
        return draw_checks(evidence, evidence.cells(split, with_pending=True), count)


def pick_due_checks(project: Project, at_most: int) -> Batch:
    """Brings the cells of the project's trial and scouting towards `checks.per_cell`."""
    picked: list[Picked] = []
    for cells_of in (_trial_cells, _scouting_cells):
        with project.lock("pick"):
            # Most passes find nothing due, which a sample shows without running the model on all.
            if len(picked) == at_most or not (due := _due(project, cells_of, PAGE_SAMPLE)):
                continue
            if len(due[0].ids) > PAGE_SAMPLE and not (due := _due(project, cells_of, None)):
                continue
            evidence, cells, short = due
            count = min(at_most - len(picked), int(short.sum()))
            picked += draw_checks(evidence, cells, count, short).photos
    return Batch(picked)


def _trial_cells(project: Project, at_most: int | None) -> tuple[Evidence, Split, Bools] | None:
    design = project.settings.trial
    if not design.treatment:
        return None
    evidence = Evidence(project, at_most)
    split = evidence.columns.split([design.treatment, design.date])
    return evidence, split, split.whole


def _scouting_cells(project: Project, at_most: int | None) -> tuple[Evidence, Split, Bools] | None:
    if not (by := project.settings.scouting.by):
        return None
    evidence = Evidence(project, at_most)
    return evidence, *latest_visits(evidence, by)


def _due(
    project: Project,
    cells_of: Callable[[Project, int | None], tuple[Evidence, Split, Bools] | None],
    at_most: int | None,
) -> tuple[Evidence, Cells, Ints] | None:
    """With the checks that each cell is short of; None if none is."""
    target = project.settings.checks.per_cell
    if not target or not (found := cells_of(project, at_most)):
        return None
    evidence, split, wanted = found
    if not (wanted & evidence.counted).any():
        return None
    cells = evidence.cells(split, wanted, with_pending=True)
    survey = cells.survey
    short = np.where(survey.complete, 0, np.maximum(target - survey.checks, survey.needed))
    return (evidence, cells, short) if short.any() else None


def latest_visits(evidence: Evidence, by: Sequence[str]) -> tuple[Split, Bools]:
    """Cells by block and date, and the photos from each block's latest date."""
    blocks = evidence.columns.split(by)
    if not evidence.columns.find("date"):
        return blocks, blocks.whole
    dates = evidence.columns.split(["date"])
    order = np.where(dates.whole, dates.of, -1)
    latest = np.full(len(blocks.values), -1)
    np.maximum.at(latest, blocks.of, order)
    return evidence.columns.split([*by, "date"]), blocks.whole & (order == latest[blocks.of])


def draw_checks(evidence: Evidence, cells: Cells, count: int, short: Ints | None = None) -> Batch:
    """With `short`, only cells that are short of checks get any. The caller holds the pick lock."""
    if not 1 <= count <= MAX_BATCH:
        raise WorkbenchError(f"A batch must have 1 to {MAX_BATCH} photos; got {count}.")
    project, survey = evidence.project, cells.survey
    rows, earlier = np.flatnonzero(cells.counted), offered(project)
    photos = {photo.id: photo for photo in all_photos(project)}
    dropped = {pick["photo_id"] for pick in earlier if pick["dropped"]}
    closed = evidence.answered | evidence.pending | np.isin(evidence.ids, list(dropped))
    files = {row: photos[evidence.ids[row]].file(project) for row in rows if not closed[row]}
    # No draw speaks for a photo that it could not have shown to a rater.
    reachable = np.array([closed[row] or files[row] is not None for row in rows])
    needed = survey.needed
    if short is not None:
        reachable &= short[cells.split.of] > 0
        if count >= short.sum():
            needed = short

    members, strata = [], []
    levels = chance_levels(survey.sample.chance)
    for part in rows_by_group(cells.split.of * (levels.max() + 1) + levels):
        part = part[reachable[part]]
        if size := int((~closed[rows[part]]).sum()):
            members.append(rows[part])
            chance = float(survey.sample.chance[part].mean())
            strata.append(Stratum(int(cells.split.of[part[0]]), size, chance))
    shares = allocate(strata, survey.photos, _expected_errors(evidence, cells), needed, count)

    rng = np.random.default_rng([project.settings.seed, len(evidence.checks)])
    draws, taken = [], []
    for part, share in zip(members, shares, strict=True):
        if share:
            drawn = spread_sample(_in_turn(evidence, part[~closed[part]], rng), share, rng)
            draws.append(_recorded(evidence, part, closed, drawn, cells.guesses))
            taken += drawn.tolist()
    taken.sort(key=lambda row: lot(project, "order", evidence.ids[row]))
    # A check that falls on a photo which is waiting already keeps that place in the queue.
    queued = {pick["photo_id"] for pick in earlier}
    new = [evidence.ids[row] for row in taken if evidence.ids[row] not in queued]
    with project.transaction():
        for draw in draws:
            record_checks(project, draw)
        reserve(project, [Request(key, CHECK_REASON) for key in new])
    return Batch([Picked(evidence.ids[row], str(files[row]), CHECK_REASON) for row in taken])


def _in_turn(evidence: Evidence, rows: Ints, rng: np.random.Generator) -> Ints:
    """Plot by plot, and in each the plants in a random order, so that checks spread over both."""
    plots = evidence.groups if evidence.plots is None else evidence.plots
    plants = rng.permutation(evidence.groups.max() + 1)[evidence.groups[rows]]
    plots = rng.permutation(plots.max() + 1)[plots[rows]]
    return rows[np.lexsort((rng.random(len(rows)), plants, plots))]


def _expected_errors(evidence: Evidence, cells: Cells) -> Floats:
    """The variance of a check's error in each cell, by the model's own doubt.

    Earlier checks have no say: more checks only after bad ones would flatter the lucky cells.
    """
    beliefs = cells.guesses[cells.counted]
    if evidence.index:
        by_class = evidence.index.measure.by_class
        doubt: Floats = beliefs @ by_class**2 - (beliefs @ by_class) ** 2
    else:
        doubt = 1 - (beliefs**2).sum(axis=1)
    expected = Partition(cells.split.of).mean(doubt, np.ones(len(doubt)))
    return expected.clip(min=DOUBT_FLOOR * expected.mean() + 1e-9)


def _recorded(
    evidence: Evidence, members: Ints, closed: Bools, drawn: Ints, guesses: Floats
) -> RecordedDraw:
    beliefs = np.round(255 * guesses[members]).astype(np.uint8).tobytes()
    return RecordedDraw(
        members=evidence.arrivals[members].tolist(),
        closed=evidence.arrivals[members[closed[members]]].tolist(),
        drawn=evidence.arrivals[drawn].tolist(),
        beliefs=None if evidence.beliefs.model is None else beliefs,
    )
