"""Trains a recipe's networks on grouped folds, and joins them into one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy.special import softmax

from active_learning.arrays import Floats, Ints
from active_learning.classifier import Classifier, gated, mean_of_logits, vote
from active_learning.extra_rows import surer_half
from workbench.features.spec import Branch, Encoder, working_encoder
from workbench.models.heat import damage_maps
from workbench.models.model import Model
from workbench.store.splits import TrainingSet
from workbench.training.datasets import Dataset, dataset_of
from workbench.training.folds import fold_groups
from workbench.training.networks import Fold, Member, Plan, Training
from workbench.training.quick import fit_quick
from workbench.training.recipe import Network, Recipe
from workbench.training.workspace import Workspace

VALIDATION_FOLDS = 8
"""One part in so many of the labels that are not held out."""


@dataclass(frozen=True)
class FoldEnsemble:
    """The networks that held one fold out."""

    validation: Ints
    held_out: Ints
    voters: list[Member]
    gates: list[Member]


class Ensemble:
    """`encoder` names the networks to train. Each gets an equal share of the time."""

    def __init__(
        self,
        space: Workspace,
        recipe: Recipe,
        encoder: Encoder,
        training: TrainingSet,
        teacher: Model | None = None,
    ) -> None:
        """A `teacher` is the model to distil; by default, the quick one."""
        self._space, self._recipe, self._encoder = space, recipe, encoder
        self._training, self._teacher = training, teacher
        self._project, network = space.project, recipe.network or Network()
        ordinal = network.ordinal and self._project.scale.ordered
        self._settings = network.model_copy(update={"ordinal": ordinal})
        with_pool = network.taught or bool(recipe.pseudo_labels)
        self._dataset = dataset = dataset_of(self._project, encoder, training, with_pool)
        self._unlabelled = np.setdiff1d(np.arange(len(dataset.photos)), dataset.labelled)
        self._pseudo = recipe.pseudo_labels if len(self._unlabelled) else None
        counts = dataset.targets.sum(axis=0)
        limit = recipe.gate.rare_below * counts[counts > 0].mean() if recipe.gate else 0
        self.rare = np.flatnonzero((counts > 0) & (counts < limit))
        self.guesses = 0
        """The pseudo-labels that a fold ended with, on average."""
        voters = len(encoder.branches)
        extra = voters + self._pseudo.rounds - 1 if self._pseudo else bool(len(self.rare))
        self._left = network.folds * (voters + extra)

    def fit(self) -> tuple[Model, Model | None]:
        """The model and, if it learnt from pseudo-labels, the same without them."""
        settings, plain, guessing = self._settings, [], []
        if settings.distil:
            nothing = np.zeros(0, int)
            fold = Fold(self._taught(self._training), nothing, nothing)
            return self._model([self._members(fold, self._voters(0, fold), [], None)]), None
        everything = self._taught(self._training) if settings.finish_on_all else None
        for number, groups in zip(range(settings.folds), fold_groups(self._training), strict=False):
            fold, pool = self._fold(groups)
            voters, gates = self._voters(number, fold), self._gates(number, fold)
            # The teacher guesses before it is finished, which shows it the held-out labels.
            guessed = self._pseudo and _with_guesses(fold, voters[0], pool)
            plain.append(self._members(fold, voters, gates, everything))
            if self._pseudo and guessed:
                for _ in range(self._pseudo.rounds - 1):
                    teacher = self._train(self._encoder.branches[0], number, guessed)
                    guessed = _with_guesses(guessed, teacher, pool)
                self.guesses += len(guessed.dataset.guessed) // settings.folds
                guessing.append(
                    self._members(guessed, self._voters(number, guessed), [], everything)
                )
        return self._model(guessing or plain), self._model(plain) if guessing else None

    def _fold(self, held_groups: set[str | None]) -> tuple[Fold, Ints]:
        """The fold, and the unlabelled rows that it may guess at."""
        validation_groups = fold_groups(self._training.without(held_groups), VALIDATION_FOLDS)[0]
        validation, held = (
            np.flatnonzero([photo.group_id in groups for photo in self._dataset.photos])
            for groups in (validation_groups, held_groups)
        )
        both, labelled = np.union1d(validation, held), self._dataset.labelled
        dataset = self._taught(self._training.without(validation_groups | held_groups))
        fold = Fold(
            dataset.without(both), *(np.intersect1d(rows, labelled) for rows in (validation, held))
        )
        return fold, np.setdiff1d(self._unlabelled, both)

    def _taught(self, training: TrainingSet) -> Dataset:
        if not self._settings.taught:
            return self._dataset
        project, photos = self._project, self._dataset.photos
        teacher = self._teacher or fit_quick(project, working_encoder(project), training).teacher
        # A vote of probabilities has no place for a meter, which adds to logits.
        measures = teacher.meters and self._settings.combine == "logits"
        maps = damage_maps(project, teacher, photos) if measures else {}
        return self._dataset.taught(teacher.probabilities(project, photos), maps)

    def _train(self, branch: Branch, number: int, fold: Fold, **changes: bool) -> Training:
        seed = self._project.settings.seed + 20 * number
        plan = Plan(branch, self._encoder.size, self._settings.model_copy(update=changes), seed)
        share, self._left = 1 / self._left, self._left - 1
        return Training(self._space, plan, fold, share).run()

    @property
    def _codes(self) -> tuple[np.ndarray, np.ndarray]:
        """From the classes to those that the voters name, and to those that the gate names."""
        is_rare = np.arange(len(self._project.scale.classes))[:, None] == self.rare
        return np.diag(~is_rare.any(axis=1)), np.c_[~is_rare.any(axis=1), is_rare]

    def _voters(self, number: int, fold: Fold) -> list[Training]:
        fold = replace(fold, dataset=_recoded(fold.dataset, self._codes[0]))
        return [self._train(branch, number, fold) for branch in self._encoder.branches]

    def _gates(self, number: int, fold: Fold) -> list[Training]:
        if not (self._recipe.gate and len(self.rare)):
            return []
        fold = replace(fold, dataset=_recoded(fold.dataset, self._codes[1]))
        return [self._train(Branch(self._recipe.gate.backbone), number, fold, ordinal=False)]

    def _members(
        self, fold: Fold, voters: list[Training], gates: list[Training], everything: Dataset | None
    ) -> FoldEnsemble:
        for networks, code in zip((voters, gates), self._codes, strict=True):
            for network in networks:
                if everything:
                    network.finish(_recoded(everything, code))
        members = ([one.member() for one in networks] for networks in (voters, gates))
        return FoldEnsemble(fold.validation, fold.held_out, *members)

    def _model(self, folds: Sequence[FoldEnsemble]) -> Model:
        """Each label is judged by the one fold that held it out."""
        dataset, classes = self._dataset, self._project.scale.classes
        held_out = {
            dataset.photos[row].id: np.full(len(classes), np.nan) for row in dataset.labelled
        }
        votes = [self._votes(fold) for fold in folds]
        for fold, weights in zip(folds, votes, strict=True):
            # Members that pass their own logits through give the fold's held-out probabilities.
            voters, gates = ([_passing(one) for one in part] for part in (fold.voters, fold.gates))
            logits = np.hstack([one.held_out for one in (*fold.voters, *fold.gates)])
            probabilities = self._combined(voters, weights, gates).probabilities(logits)
            held_out |= zip(
                (dataset.photos[row].id for row in fold.held_out), probabilities, strict=True
            )
        members = [
            list(chain(*(fold.voters for fold in folds))),
            list(chain(*(fold.gates for fold in folds))),
        ]
        voters, gates = ([one.classifier for one in part] for part in members)
        encoder = replace(self._encoder, branches=tuple(one.branch for one in chain(*members)))
        meters = tuple(
            (replace(one.meter, slopes=one.meter.slopes / len(voters)), range(at, at + 1))
            for at, one in enumerate(members[0])
            if one.meter
        )
        classifier = self._combined(voters, np.concatenate(votes), gates)
        return Model(classes, encoder, classifier, held_out, meters)

    def _votes(self, fold: FoldEnsemble) -> Floats:
        if self._settings.combine != "weighted":
            return np.ones(len(fold.voters))
        truth = self._dataset.targets[fold.validation].argmax(axis=1)
        return np.array(
            [np.mean(one.validation.argmax(axis=1) == truth) + 0.01 for one in fold.voters]
        )

    def _combined(
        self, voters: Sequence[Classifier], votes: Floats, gates: Sequence[Classifier]
    ) -> Classifier:
        if self._settings.combine == "logits" or len(voters) == 1:
            voters, votes = [mean_of_logits(voters)], np.ones(1)
        if gates:
            return gated(vote(voters, votes), mean_of_logits(gates), self.rare)
        return vote(voters, votes) if len(voters) > 1 else voters[0]


def _with_guesses(fold: Fold, teacher: Training, pool: Ints) -> Fold:
    """Each fold has a teacher of its own, so that no guess carries a held-out label."""
    if not len(pool):
        return fold
    probabilities = softmax(teacher.logits(pool), axis=1)
    sure = surer_half(probabilities)
    guesses = np.eye(probabilities.shape[1])[probabilities[sure].argmax(axis=1)]
    return replace(fold, dataset=fold.dataset.guessing(pool[sure], guesses))


def _recoded(dataset: Dataset, code: np.ndarray) -> Dataset:
    """With targets in other classes, and without the labels that have none of them."""
    targets = dataset.targets @ code
    labelled = dataset.labelled[targets[dataset.labelled].any(axis=1)]
    return replace(
        dataset, targets=targets, labelled=labelled if len(labelled) else dataset.labelled
    )


def _passing(member: Member) -> Classifier:
    same = np.eye(member.held_out.shape[1])
    return Classifier(same, np.zeros(len(same)), same)
