"""The heads on frozen features and today's labels, alone or averaged with a fine-tuned network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from active_learning import gates
from active_learning.arrays import numbered
from active_learning.decision import macro_f1_rule
from active_learning.strategies import Pool
from active_learning.threads import threads_for
from workbench.features.embedding import Embedded
from workbench.features.spec import Encoder
from workbench.models.model import Model, blended, joined
from workbench.store.photos import Photo
from workbench.store.project import Project
from workbench.store.splits import TooFewLabels, TrainingSet, expose
from workbench.training.pool import as_pool, embedded_set

SIDE_BY_SIDE = 20
RULE_PHOTOS = 2000


@dataclass(frozen=True)
class QuickFit:
    classes: list[str]
    embedded: Embedded
    pool: Pool

    @property
    def teacher(self) -> Model:
        """The model without its held-out probabilities, which take most of the time."""
        encoder, head = self.embedded.source.encoder, self.pool.head
        meters = ((head.meter, range(len(encoder.branches))),) if head.meter else ()
        return Model(self.classes, encoder, head.classifier, {}, meters)

    @cached_property
    def model(self) -> Model:
        ids = [self.embedded.photos[row].id for row in self.pool.labelled]
        with threads_for(len(ids)):
            held_out = dict(zip(ids, self.pool.head.held_out, strict=True))
        return replace(self.teacher, held_out=held_out)


def fit_quick(project: Project, encoder: Encoder, training: TrainingSet) -> QuickFit:
    if not training.labels:
        raise TooFewLabels(
            "There are no training labels yet. Run `workbench pick` and have the photos graded, "
            "or run `workbench labels import FILE`."
        )
    embedded = embedded_set(project, encoder, training)
    pool = as_pool(project, embedded, training)
    if pool.examples.options.pool_use != "none":
        expose(project, (photo.id for photo in training.photos))
    return QuickFit(project.scale.classes, embedded, pool)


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


def with_network(project: Project, quick: QuickFit, network: Model, training: TrainingSet) -> Blend:
    """Averages the two, and judges that by log loss on labels that neither had seen."""
    head, unseen = quick.model, network.unseen_probabilities(project, training.labels)
    unknown = np.full(len(head.classes), np.nan)
    held_out = {key: blended(row, unseen.get(key, unknown)) for key, row in head.held_out.items()}
    model = replace(joined([head, network]), held_out=held_out)
    model = with_macro_f1_rule(project, model, quick.embedded.photos, quick.pool.labels)
    judged = model.fairly_held_out
    photos = [photo for photo in training.labelled if photo.id in judged]
    if len(photos) < SIDE_BY_SIDE:
        return Blend(model, False, "Too few labels were held out to judge the fine-tuning.")
    gain = gates.log_loss_gain(
        np.array([held_out[photo.id] for photo in photos]),
        np.array([head.held_out[photo.id] for photo in photos]),
        np.array([training.labels[photo.id] for photo in photos]),
        numbered(photo.group_id for photo in photos),
    )
    # Later labels are more evidence, so a network that is ahead stays until they put it behind.
    overtaken = gates.wins(gain, in_use=True)
    return Blend(
        model,
        overtaken,
        f"Fine-tuning {'is ahead of' if overtaken else 'trails'} the quick model: on "
        f"{len(photos)} held-out labels it changes the log loss by {-gain.value:+.3f} "
        f"({-gain.high:+.3f} to {-gain.low:+.3f}; below 0 is a gain).",
    )
