"""A paragraph for a paper's methods, on how severity was estimated."""

from importlib.metadata import version

from workbench.selection.surveying import Evidence
from workbench.store.scales import Scale
from workbench.store.settings import Trial
from workbench.support.formatting import counted


def methods(evidence: Evidence) -> str:
    project, total = evidence.project, int(evidence.counted.sum())
    survey = evidence.cells(evidence.columns.split([])).survey
    graded, checks = int(evidence.graded.sum()), int((survey.sample.weight > 0).sum())
    sentences = [
        f"Severity was estimated from {counted(total, 'photo')} with Severity Workbench "
        f"{version('severity-workbench')}.",
        *_measures(project.scale),
    ]
    if graded == total:
        sentences.append("Raters graded every photo.")
    else:
        sentences.append(f"Raters graded {graded:,} of them, {checks:,} in random samples.")
        if evidence.beliefs.model is not None:
            sentences.append(
                "An image classifier predicted the others. Within each cell of a table its mean "
                "error on the random samples was added to its mean prediction, with the "
                "predictions weighted by how well they followed the grades (prediction-powered "
                "inference; Angelopoulos et al. 2023). No sampled photo had trained the model "
                "that it checked."
            )
    if left_out := len(evidence.ids) - total:
        sentences.append(f"Photos that could not be graded ({left_out:,}) were left out.")
    unit = "plots or, within a plot, plants" if survey.by_plot.any() else "plants"
    sentences.append(
        f"Intervals are 95%, take {unit} as the sampling units, and include the error from grading "
        "only a sample. They take the raters' grades as true."
    )
    if project.settings.trial.treatment:
        sentences += _trial(project.settings.trial)
    return " ".join(sentences)


def _measures(scale: Scale) -> list[str]:
    sentences = []
    if scale.numeric:
        what = "percentage" if scale.unit == "percent" else "count"
        sentences.append(f"Severity is the mean {what}; a band counts as its midpoint.")
    elif scale.ordered:
        sentences.append(
            f"The severity index (McKinney 1923) is the mean grade as a percentage of the highest, "
            f"with the classes {', '.join(scale.classes)} scored 0 to {len(scale.classes) - 1}."
        )
    if scale.can_miss:
        lowest = scale.healthy or scale.classes[0]
        sentences.append(f"Incidence is the percentage of photos in any class but {lowest}.")
    return sentences


def _trial(design: Trial) -> list[str]:
    model = "treatment and block as fixed effects" if design.block else "treatment as its factor"
    sentences = [
        f"For the trial, plot means on each date, and their areas under the progress curve (AUDPC, "
        f"by trapezoids), went untransformed into an analysis of variance with {model}. Treatment "
        "means are least-squares means, with intervals from each treatment's own plots."
    ]
    if design.control:
        formula = "Abbott's (1925)"
        if design.before:
            formula += (
                f" and, from the assessment of {design.before}, Henderson and Tilton's (1955)"
            )
        sentences.append(
            f"Treatments were compared with {design.control} by two-sided t tests on the residual "
            "mean square, which are given with and without Holm's adjustment. Percent control is "
            f"{formula}, with Fieller's interval."
        )
    return sentences
