"""The analysis of a field trial, from one value for each plot."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit
from statsmodels.regression.linear_model import OLS

from active_learning.arrays import Floats, Ints
from active_learning.prevalence import Measure, Partition, interval


def audpc(days: Floats, values: Floats) -> Floats:
    """The area under the disease progress curve, by trapezoids. Dates run along the last axis."""
    return np.asarray(np.trapezoid(values, days, axis=-1))


@dataclass(frozen=True)
class Estimates:
    """With 95% intervals, for each treatment. NaN where there is none."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Analysis:
    means: Estimates
    """Least-squares means. Intervals come from each treatment's own plots, blocks and all."""
    standard_errors: Floats
    """Of the means, from the residual mean square."""
    differences: Estimates
    """From the control."""
    p: Floats
    p_holm: Floats
    control: Estimates
    """Percent control: 100 (1 - treated / control) (Abbott 1925)."""
    freedom: int
    p_treatments: float
    """Of the F test that all treatments are the same."""


def analyse(
    values: Floats,
    treatments: Ints,
    blocks: Ints,
    control: int | None,
    measure: Measure,
    check_variances: Floats,
) -> Analysis | None:
    """Fits value ~ treatment + block, as R's `lm` does. None if the plots cannot support that.

    Treatments and blocks are numbered from 0, with none missing. No mean's variance is taken to be
    below that from the sampling of its checks, which a few plots can hide by chance.
    """
    count, spread = int(treatments.max()) + 1, np.eye(blocks.max() + 1)[blocks]
    # With blocks coded to sum to zero, the first coefficients are the least-squares means.
    design = np.c_[np.eye(count)[treatments], spread[:, 1:] - spread[:, :1]]
    if not design.shape[1] == np.linalg.matrix_rank(design) < len(values):
        return None
    fit = OLS(values, design).fit()
    means, covariance = fit.params[:count], fit.cov_params()[:count, :count]
    freedom, t = round(fit.df_resid), stdtrit(fit.df_resid, 0.975)
    differences = percent = Estimates(*np.full((3, count), np.nan))
    p, p_holm = np.full((2, count), np.nan)
    varies = np.sqrt(fit.scale) > 1e-9 * np.abs(values).max()
    if control is not None and (varies or check_variances.any()):
        others, variances = np.arange(count) != control, np.diag(covariance)
        errors = np.sqrt(
            np.maximum(
                variances + variances[control] - 2 * covariance[control],
                check_variances + check_variances[control],
            )
        )
        change = np.where(others, means - means[control], np.nan)
        differences = Estimates(change, change - t * errors, change + t * errors)
        tested = others & (errors > 0)
        p[tested] = 2 * stdtr(freedom, -np.abs(change[tested]) / errors[tested])
        if tested.any():
            p_holm[tested] = _holm(p[tested])
    own = _own_variances(values, treatments)
    if control is not None:
        # Plots vary more where there is more disease, which the residual mean square hides.
        variances = np.fmax(np.maximum(np.diag(covariance), check_variances), own)
        percent = _percent_control(means, variances, covariance[control], control, t)
    plots, shown = np.bincount(treatments), np.clip(means, 0, measure.top)
    t_own = stdtrit(np.maximum(plots - 1, 1), 0.975)
    own = np.maximum(own, check_variances * (t / t_own) ** 2)
    ends = interval(shown, np.sqrt(own), t_own, measure)
    p_treatments = np.nan
    if count > 1 and varies:
        same = np.eye(design.shape[1])[1:count] - np.eye(design.shape[1])[0]
        p_treatments = float(fit.f_test(same).pvalue)
    return Analysis(
        Estimates(shown, *ends),
        np.sqrt(np.diag(covariance)),
        differences,
        p,
        p_holm,
        percent,
        freedom,
        p_treatments,
    )


def _holm(p: Floats) -> Floats:
    """Holm 1979. The one in statsmodels collects garbage at each call, which slows pages."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _own_variances(values: Floats, treatments: Ints) -> Floats:
    """Of each treatment's mean; NaN for one with a single plot."""
    parts = Partition(treatments)
    squares = parts.sum((values - parts.mean(values, np.ones(len(values)))[treatments]) ** 2)
    pairs = np.where(parts.sizes > 1, parts.sizes * (parts.sizes - 1), np.nan)
    return squares / pairs


def _percent_control(
    means: Floats, variances: Floats, covariances: Floats, control: int, t: float
) -> Estimates:
    """Fieller's (1954) interval: the ratios r for which (T - r C)² <= t² Var(T - r C).

    It has no ends unless the control is clearly above zero.
    """
    untreated, nothing = means[control], np.full(len(means), np.nan)
    if untreated <= 1e-9:
        return Estimates(nothing, nothing, nothing)
    ratio = np.where(np.arange(len(means)) == control, np.nan, means / untreated)
    a = untreated**2 - t**2 * variances[control]
    b = ratio * untreated**2 - t**2 * covariances
    c = means**2 - t**2 * variances
    ends = [nothing, nothing]
    if a > 0:
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        ends = [(b + root) / a, (b - root) / a]
    return Estimates(*(100 * (1 - np.maximum(one, 0)) for one in [ratio, *ends]))


def henderson_tilton(after: Floats, before: Floats, treatments: Ints, control: int) -> Floats:
    """Plot values whose percent control is 100 (1 - (Ta / Tb) (Cb / Ca)) (Henderson, Tilton 1955).

    The ratio Ta / Tb is linearised, so that the plots' spread holds the error of both assessments.
    Every treatment's mean before must be above zero.
    """
    parts, ones = Partition(treatments), np.ones(len(after))
    ends, starts = parts.mean(after, ones), parts.mean(before, ones)
    adjusted = after - ends[treatments] * (before / starts[treatments] - 1)
    return np.asarray(adjusted * starts[control] / starts[treatments])
