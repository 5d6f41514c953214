"""Do the intervals of `summary`, `trial` and `scout` hold, and how many grades do they save?

Fields are put together from a set's test photos, drawn with replacement, so their truth is known.
A few quick models are fitted on random training labels, and the cheap sampling is repeated.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from ppi_py import ppi_mean_ci
from scipy.special import softmax, stdtrit

from active_learning.arrays import Floats, Ints
from active_learning.prevalence import Means, Measure, Partition, Survey
from active_learning.sampling import Draw, combine, spread_sample
from active_learning.trials import Estimates, analyse
from benchmarks import data, report

SETS, LABELS = ["coffee", "soybean", "aphids"], [30, 300]
REPEATS, MODELS, REFITS = 500, 5, 60
CELLS, BLOCKS, CHECKS = 4, 4, 15
PLANTS, SCOUTED = 25, 400
"""Photos of each plot in a trial, and of each block in a scouting round."""
EFFECTS = {"strong": np.array([0.8, 0.2, -0.4, -1.2]), "none": np.zeros(CELLS)}
"""A cell's classes are drawn in proportion to exp(effect * class number)."""
CASES = [("strong", False), ("none", False), ("strong", True), ("none", True)]
BLOCK_SPREAD, PLOT_SPREAD = 0.15, 0.15
BIAS = 2.5
"""At the biased site, the model's logits rise by this much for each class number."""
THRESHOLD = 30

Tally = dict[str, list[float]]


@dataclass(frozen=True)
class Photos:
    truth: Ints
    beliefs: Floats

    @property
    def classes(self) -> Ints:
        return np.arange(self.beliefs.shape[1])

    @property
    def index(self) -> Measure:
        by_class = np.linspace(0, 100, len(self.classes))
        return Measure(by_class, 100, by_class[1])

    @property
    def high(self) -> Measure:
        """Grade 2 or worse."""
        return Measure(100.0 * (self.classes >= 2), 100, 100)

    def expected(self, measure: Measure, effects: Floats, spread: float = 0) -> Floats:
        """Over normal plot and block effects, by Gauss-Hermite quadrature."""
        points, weights = np.polynomial.hermite_e.hermegauss(21)
        shares = softmax((effects[:, None] + spread * points)[..., None] * self.classes, axis=-1)
        return np.asarray(shares @ measure.by_class @ weights / weights.sum())

    def field(self, effects: Floats, biased: Ints, rng: np.random.Generator) -> Photos:
        """A photo for each effect."""
        shares = softmax(effects[:, None] * self.classes, axis=1)
        truth = (rng.random(len(effects))[:, None] > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
        order, sizes = np.argsort(self.truth), np.bincount(self.truth)
        rows = order[(sizes.cumsum() - sizes)[truth] + rng.integers(sizes[truth])]
        logits = np.log(self.beliefs[rows] + 1e-9)
        logits[biased] += BIAS * self.classes
        return Photos(truth, softmax(logits, axis=1))


@cache
def judged(name: str, labels: int, seed: int) -> Photos:
    """The test photos, as a head sees them after at most so many random labels."""
    task = data.task(name)
    start = task.start(seed)
    rows = np.sort(np.random.default_rng(seed).permutation(len(start.answers))[:labels])
    return Photos(task.truth[task.test], start.probabilities(start.labelled(rows)))


def checked(field: Photos, plots: Ints | None, checks: int, rng: np.random.Generator) -> Survey:
    size, rows = len(field.truth) // CELLS, np.arange(len(field.truth))
    graded, draws = np.zeros(len(rows), bool), []
    for members in np.split(rows, CELLS):
        graded[spread_sample(members, checks, rng)] = True
        draws.append(Draw(members, np.ones(size, bool), graded[members]))
    return Survey(rows // size, rows, plots, graded, combine(draws, graded, field.beliefs))


def holds(ends: Means | Estimates, truth: Floats) -> list[float]:
    inside = (ends.low <= truth) & (truth <= ends.high)
    return [float(one) for one in inside[~np.isnan(ends.low)]]


def one_trial(photos: Photos, effects: Floats, biased: bool, seed: int, tally: Tally) -> None:
    rng, plots = np.random.default_rng(seed), np.arange(CELLS * BLOCKS).repeat(PLANTS)
    treatments, blocks = np.divmod(np.arange(CELLS * BLOCKS), BLOCKS)
    by_plot = effects[treatments] + rng.normal(0, BLOCK_SPREAD, BLOCKS)[blocks]
    by_plot += rng.normal(0, PLOT_SPREAD, len(by_plot))
    field = photos.field(by_plot[plots], np.flatnonzero(biased & (treatments[plots] == 3)), rng)
    index = photos.index
    truth = photos.expected(index, effects, float(np.hypot(BLOCK_SPREAD, PLOT_SPREAD)))
    means = checked(field, plots, CHECKS, rng).means(index, index.by_class[field.truth])
    tally["summary"] += holds(means, truth)
    for prefix, values, floors in (
        ("", means.pseudo_values, means.check_variance),
        ("uncorrected ", field.beliefs @ index.by_class, np.zeros(CELLS)),
    ):
        analysis = analyse(
            Partition(plots).sum(values) / PLANTS, treatments, blocks, 0, index, floors
        )
        assert analysis
        tally[f"{prefix}means"] += holds(analysis.means, truth)
        tally[f"{prefix}contrasts"] += holds(analysis.differences, truth - truth[0])
        tally[f"{prefix}control"] += holds(analysis.control, 100 * (1 - truth / truth[0]))
        tally[f"{prefix}significant"] += list(analysis.p[1:] < 0.05)


def one_round(photos: Photos, effects: Floats, biased: bool, seed: int, tally: Tally) -> None:
    rng, cells = np.random.default_rng(seed), np.arange(CELLS).repeat(SCOUTED)
    field = photos.field(effects[cells], np.flatnonzero(biased & (cells == 3)), rng)
    survey, index, high = checked(field, None, CHECKS, rng), photos.index, photos.high
    values, truth = index.by_class[field.truth], photos.expected(index, effects)
    for name, with_model in (("index", True), ("alone", False)):
        means = survey.means(index, values, with_model)
        tally[name] += holds(means, truth)
        tally[f"{name} width"] += list(means.high - means.low)
    percent, over = survey.means(high, high.by_class[field.truth]), photos.expected(high, effects)
    tally["percent"] += holds(percent, over)
    wrong = np.where(over >= THRESHOLD, percent.high < THRESHOLD, percent.low >= THRESHOLD)
    tally["wrong"] += list(wrong)

    cell = seed % CELLS
    guesses, own = field.beliefs @ index.by_class, cells == cell
    sample = own & survey.graded
    low, top = ppi_mean_ci(values[sample], guesses[sample], guesses[own & ~sample], alpha=0.05)
    tally["ppi"].append(float(low[0] <= truth[cell] <= top[0]))
    tally["ppi width"].append(float(top[0] - low[0]))
    tally["spread"] += list(values.reshape(CELLS, -1).std(axis=1, ddof=1))


def checks_that_train(name: str) -> list[object]:
    """Checks drawn before any model, which then learns from them alone and holds each one out."""
    start = data.task(name).start(0)
    answers = start.answers
    size, tally = len(answers) // CELLS, defaultdict[str, list[float]](list)
    for seed in range(REFITS):
        rng = np.random.default_rng(seed)
        rows = np.argsort(-answers + rng.normal(size=len(answers)))[: CELLS * size]
        rows = rng.permuted(rows.reshape(CELLS, size), axis=1).ravel()
        drawn = np.arange(len(rows)) % size < CHECKS
        labelled = np.sort(rows[drawn])
        pool = start.labelled(labelled)
        beliefs = pool.predict(pool.space.features, pool.patches)
        beliefs[labelled] = pool.head.held_out
        field, places = Photos(answers[rows], beliefs[rows]), np.arange(len(rows))
        draws = [Draw(part, np.ones(size, bool), drawn[part]) for part in np.split(places, CELLS)]
        survey = Survey(places // size, places, None, drawn, combine(draws, drawn, field.beliefs))
        values = field.index.by_class[field.truth]
        means, truth = survey.means(field.index, values), values.reshape(CELLS, -1).mean(axis=1)
        tally["holds"] += holds(means, truth)
        tally["range"].append(float(np.ptp(means.value) / np.ptp(truth)))
    return [name, *(f"{100 * np.mean(tally[key]):.1f}" for key in ("holds", "range"))]


def textbook_width(spread: float, grades: int) -> float:
    """Of Student's interval on random grades."""
    return float(2 * stdtrit(grades - 1, 0.975) * spread / np.sqrt(grades))


def main() -> None:
    trials, rounds, widths = [], [], []
    for number, (name, labels, (effects, biased)) in enumerate(product(SETS, LABELS, CASES)):
        tally: Tally = defaultdict(list)
        for seed in range(number * REPEATS, (number + 1) * REPEATS):
            photos = judged(name, labels, seed % MODELS)
            one_trial(photos, EFFECTS[effects], biased, seed, tally)
            one_round(photos, EFFECTS[effects], biased, seed, tally)
        mean = {key: float(np.mean(values)) for key, values in tally.items()}
        rate = {key: f"{100 * value:.1f}" for key, value in mean.items()}
        case = [name, labels, effects, "biased" if biased else ""]
        false = [rate["significant"], rate["uncorrected significant"]]
        trials.append(
            case
            + [rate[key] for key in ("summary", "means", "contrasts", "control")]
            + [rate["uncorrected contrasts"], *(false if effects == "none" else ["", ""])]
        )
        rounds.append(case + [rate[key] for key in ("index", "percent", "ppi", "wrong")])
        ours = mean["index width"]
        equal = next(n for n in range(2, 10_000) if textbook_width(mean["spread"], n) <= ours)
        others = [mean["alone width"], textbook_width(mean["spread"], CHECKS), mean["ppi width"]]
        widths.append([*case, *(f"{width:.1f}" for width in [ours, *others]), equal])
    alone = ["Contrasts, model alone", "Significant", "Significant, model alone"]
    start = ["Set", "Labels", "Effects", "Model"]
    report.table(
        "Trials: intervals that hold, and significant contrasts with no effect (%)",
        [*start, "`summary`", "Means", "Contrasts", "Percent control", *alone],
        trials,
    )
    report.table(
        "Scouting: intervals that hold, and wrong verdicts (%)",
        [*start, "Index", "Percent", "Index, ppi-python", "Wrong verdicts"],
        rounds,
    )
    report.table(
        f"Width of the index's interval with {CHECKS} checks of {SCOUTED} photos",
        [*start, "Ours", "Ours, no model", "Student's", "ppi-python", "Grades alone for our width"],
        widths,
    )
    report.table(
        f"Checks that train the model which they check, {REFITS} repeats (%)",
        ["Set", "Intervals that hold", "Share of the true effect found"],
        map(checks_that_train, SETS),
    )
