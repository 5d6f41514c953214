"""Every model is an encoder, a classifier and perhaps meters, however it was trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from active_learning.arrays import Floats, Ints
from active_learning.classifier import Classifier, mean_of_logits
from active_learning.decision import decide
from active_learning.patches import Meter
from workbench.features.embedding import Embedder
from workbench.features.spec import Encoder
from workbench.store.photos import Photo, out_of_reach, photos_by_id
from workbench.store.project import Project
from workbench.store.splits import trainable


@dataclass(frozen=True)
class Model:
    classes: list[str]
    encoder: Encoder
    classifier: Classifier
    held_out: dict[str, Floats]
    """For each training label's photo, probabilities from a fit without its group, or NaN."""
    meters: tuple[tuple[Meter, range], ...] = ()
    """Each with the branches whose patches it reads. They add to the classifier's logits."""

    @property
    def fairly_held_out(self) -> dict[str, Floats]:
        return {key: row for key, row in self.held_out.items() if not np.isnan(row[0])}

    def part(self, branches: range) -> Encoder:
        return replace(self.encoder, branches=self.encoder.branches[branches.start : branches.stop])

    def probabilities(
        self, project: Project, photos: Sequence[Photo], exact: bool = False
    ) -> dict[str, Floats]:
        """By photo id, from cached features. `exact` ones are those of `predict` and bundles."""
        found: dict[str, Floats] = {}
        for part in Embedder(project, self.encoder, exact).chunks(photos):
            logits = self.classifier.logits(part.features).astype(np.float64)
            for meter, branches in self.meters:
                measures = Embedder(project, self.part(branches), exact).measures(
                    meter, part.photos
                )
                logits += measures[:, None] * meter.slopes
            found |= zip((photo.id for photo in part.photos), softmax(logits, axis=1), strict=True)
        if photos and not found:
            raise out_of_reach(photos)
        return found

    def unseen_probabilities(
        self, project: Project, labels: Mapping[str, int]
    ) -> dict[str, Floats]:
        """Fair predictions for today's training labels: held out, or from groups it never saw."""
        photos = trainable(photos_by_id(project, {*labels, *self.held_out}))
        seen = {photo.group_id for photo in photos if photo.id in self.held_out}
        fresh = [photo for photo in photos if photo.paths and photo.group_id not in seen]
        held_out = {key: row for key, row in self.fairly_held_out.items() if key in labels}
        return held_out | self.probabilities(project, fresh)

    def with_rule(self, rule: Floats) -> Model:
        return replace(self, classifier=replace(self.classifier, rule=rule))

    def decide(self, probabilities: Sequence[Floats] | Floats) -> Ints:
        return decide(np.array(probabilities), self.classifier.rule)


def joined(members: Sequence[Model]) -> Model:
    """One model on all the members' features, with the mean of their logits."""
    branches = tuple(branch for member in members for branch in member.encoder.branches)
    meters, before = [], 0
    for member in members:
        for meter, own in member.meters:
            shared = replace(meter, slopes=meter.slopes / len(members))
            meters.append((shared, range(before + own.start, before + own.stop)))
        before += len(member.encoder.branches)
    return replace(
        members[0],
        encoder=replace(members[0].encoder, branches=branches),
        classifier=mean_of_logits([member.classifier for member in members]),
        meters=tuple(meters),
    )


def blended(one: Floats, other: Floats) -> Floats:
    """The probabilities of `joined`, from those of two members."""
    probabilities: Floats = softmax((np.log(one + 1e-12) + np.log(other + 1e-12)) / 2, axis=-1)
    return probabilities
