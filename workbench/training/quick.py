"""The quick head on today's labels, alone or averaged with a fine-tuned network."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from active_learning.arrays import Floats
from active_learning.decision import macro_f1_rule
from active_learning.strategies import Pool
from workbench.features.embedding import Embedded
from workbench.features.spec import Encoder
from workbench.models.model import Model, blended, joined
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.store.splits import TooFewLabels, TrainingSet
from workbench.training.pool import as_pool, embedded_set

SIDE_BY_SIDE = 20
RULE_PHOTOS = 2000


@dataclass(frozen=True)
class QuickFit:
    model: Model
    embedded: Embedded
    pool: Pool


def fit_quick(project: Project, encoder: Encoder, training: TrainingSet) -> QuickFit:
    embedded = embedded_set(project, encoder, training)
    pool = as_pool(project, embedded, training.labels)
    if not len(pool.labelled):
        raise TooFewLabels(
            "There are no training labels yet. Run `workbench pick` and have the photos graded, "
            "or run `workbench labels import FILE`."
        )
    ids = [embedded.photos[row].id for row in pool.labelled]
    held_out = dict(zip(ids, pool.head.held_out, strict=True))
    return QuickFit(Model(project.scale.classes, encoder, pool.head, held_out), embedded, pool)


def log_losses(
    probabilities: dict[str, Floats], ids: list[str], labels: Mapping[str, int]
) -> Floats:
    losses: Floats = -np.log([probabilities[key][labels[key]] + 1e-4 for key in ids])
    return losses


def with_macro_f1_rule(
    project: Project, model: Model, photos: Sequence[Photo], labels: Iterable[int]
) -> Model:
    sample = sorted(photos, key=lambda photo: photo.id)[:RULE_PHOTOS]
    shares = np.array(list(model.probabilities(project, sample).values()))
    return model.with_rule(macro_f1_rule(shares, np.isin(range(len(model.classes)), list(labels))))


@dataclass(frozen=True)
class Blend:
    model: Model
    overtaken: bool
    verdict: str


def with_network(
    project: Project, quick: QuickFit, network: Model, labels: Mapping[str, int]
) -> Blend:
    """Averages the two, and judges that by log loss on labels that neither had seen."""
    head = quick.model
    fair = network.unseen_probabilities(project, labels)
    ids = [key for key in head.held_out if key in fair]
    unknown = np.full(len(head.classes), np.nan)
    held_out = {key: blended(row, fair.get(key, unknown)) for key, row in head.held_out.items()}
    model = replace(joined([head, network]), held_out=held_out)
    model = with_macro_f1_rule(project, model, quick.embedded.photos, quick.pool.labels)
    if len(ids) < SIDE_BY_SIDE:
        return Blend(model, False, "Too few labels were held out to judge the fine-tuning.")
    before, after = (log_losses(p, ids, labels).mean() for p in (head.held_out, held_out))
    overtaken = bool(after < before)
    return Blend(
        model,
        overtaken,
        f"Fine-tuning has {'' if overtaken else 'not '}overtaken the quick head: log loss "
        f"{after:.3f} against {before:.3f} on {len(ids)} held-out labels (lower is better).",
    )
