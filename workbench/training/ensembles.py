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
from workbench.models.model import Model
from workbench.store.splits import TrainingSet
from workbench.training.folds import fold_groups
from workbench.training.lessons import Lesson, lesson_of
from workbench.training.networks import Fold, Member, Plan, Training
from workbench.training.quick import fit_quick
from workbench.training.recipe import Network, PseudoLabels, Recipe
from workbench.training.workspace import Workspace

MIN_GROUPS = 20


@dataclass(frozen=True)
class Team:
    """The networks that were validated on one fold."""

    rows: Ints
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
        from_scratch: bool = False,
    ) -> None:
        training.require(MIN_GROUPS, "Training a network")
        self._space, self._recipe, self._encoder = space, recipe, encoder
        self._training, self._from_scratch = training, from_scratch
        self._project, network = space.project, recipe.network or Network()
        ordinal = network.ordinal and self._project.scale.ordered
        self._settings = network.model_copy(update={"ordinal": ordinal})
        with_pool = network.taught or bool(recipe.pseudo_labels)
        self._lesson = lesson = lesson_of(self._project, encoder, training, with_pool)
        self._unlabelled = np.setdiff1d(np.arange(len(lesson.photos)), lesson.labelled)
        self._pseudo = recipe.pseudo_labels if len(self._unlabelled) else None
        counts = lesson.targets.sum(axis=0)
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
        everything = self._taught(self._lesson, self._training) if settings.finish_on_all else None
        for number, groups in zip(range(settings.folds), fold_groups(self._training), strict=False):
            held = np.flatnonzero([photo.group_id in groups for photo in self._lesson.photos])
            lesson = self._taught(self._lesson, self._training.without(groups)).without(held)
            fold = Fold(lesson, np.intersect1d(held, self._lesson.labelled))
            trainings = self._voters(number, fold, everything)
            voters = [training.member() for training in trainings]
            plain.append(Team(fold.rows, voters, self._gates(number, fold, everything)))
            if self._pseudo:
                pool = np.setdiff1d(self._unlabelled, held)
                fold = self._with_pseudo_labels(number, fold, trainings[0], pool, self._pseudo)
                self.guesses += len(fold.lesson.guessed) // settings.folds
                voters = [training.member() for training in self._voters(number, fold, everything)]
                guessing.append(Team(fold.rows, voters, []))
        return self._model(guessing or plain), self._model(plain) if guessing else None

    def _taught(self, lesson: Lesson, training: TrainingSet) -> Lesson:
        if not self._settings.taught:
            return lesson
        quick = fit_quick(self._project, working_encoder(self._project), training)
        ids = [photo.id for photo in quick.embedded.photos]
        return lesson.taught(dict(zip(ids, quick.pool.probabilities, strict=True)))

    def _train(
        self, branch: Branch, number: int, fold: Fold, everything: Lesson | None, **changes: bool
    ) -> Training:
        seed = self._project.settings.seed + 20 * number
        settings = self._settings.model_copy(update=changes)
        plan = Plan(branch, self._encoder.size, settings, seed, self._from_scratch)
        share, self._left = 1 / self._left, self._left - 1
        return Training(self._space, plan, fold, share).run(everything)

    def _voters(self, number: int, fold: Fold, everything: Lesson | None) -> list[Training]:
        common = np.diag(~np.isin(range(fold.lesson.targets.shape[1]), self.rare))
        fold = replace(fold, lesson=_recoded(fold.lesson, common))
        everything = everything and _recoded(everything, common)
        return [self._train(branch, number, fold, everything) for branch in self._encoder.branches]

    def _gates(self, number: int, fold: Fold, everything: Lesson | None) -> list[Member]:
        if not (self._recipe.gate and len(self.rare)):
            return []
        is_rare = np.arange(fold.lesson.targets.shape[1])[:, None] == self.rare
        code = np.c_[~is_rare.any(axis=1), is_rare]
        fold = replace(fold, lesson=_recoded(fold.lesson, code))
        branch, everything = (
            Branch(self._recipe.gate.backbone),
            everything and _recoded(everything, code),
        )
        return [self._train(branch, number, fold, everything, ordinal=False).member()]

    def _with_pseudo_labels(
        self, number: int, fold: Fold, teacher: Training, pool: Ints, pseudo: PseudoLabels
    ) -> Fold:
        """Each fold has a teacher of its own, so that no guess carries a held-out label."""
        for done in range(pseudo.rounds if len(pool) else 0):
            if done:
                teacher = self._train(self._encoder.branches[0], number, fold, None)
            shares = softmax(teacher.logits(pool), axis=1)
            sure = surer_half(shares)
            guesses = np.eye(shares.shape[1])[shares[sure].argmax(axis=1)]
            fold = replace(fold, lesson=fold.lesson.guessing(pool[sure], guesses))
        return fold

    def _model(self, teams: Sequence[Team]) -> Model:
        """Each label is judged by the one team that was validated on it."""
        lesson, classes = self._lesson, self._project.scale.classes
        held_out = {lesson.photos[row].id: np.full(len(classes), np.nan) for row in lesson.labelled}
        votes = [self._votes(team) for team in teams]
        for team, weights in zip(teams, votes, strict=True):
            # Members that pass their own logits through give the team's held-out probabilities.
            voters, gates = ([_passing(one) for one in part] for part in (team.voters, team.gates))
            logits = np.hstack([one.held_out for one in (*team.voters, *team.gates)])
            shares = self._combined(voters, weights, gates).probabilities(logits)
            held_out |= zip((lesson.photos[row].id for row in team.rows), shares, strict=True)
        members = [
            list(chain(*(team.voters for team in teams))),
            list(chain(*(team.gates for team in teams))),
        ]
        voters, gates = ([one.classifier for one in part] for part in members)
        encoder = replace(self._encoder, branches=tuple(one.branch for one in chain(*members)))
        return Model(
            classes, encoder, self._combined(voters, np.concatenate(votes), gates), held_out
        )

    def _votes(self, team: Team) -> Floats:
        if self._settings.combine != "weighted":
            return np.ones(len(team.voters))
        truth = self._lesson.targets[team.rows].argmax(axis=1)
        return np.array(
            [np.mean(one.held_out.argmax(axis=1) == truth) + 0.01 for one in team.voters]
        )

    def _combined(
        self, voters: Sequence[Classifier], votes: Floats, gates: Sequence[Classifier]
    ) -> Classifier:
        if self._settings.combine == "logits" or len(voters) == 1:
            voters, votes = [mean_of_logits(voters)], np.ones(1)
        if gates:
            return gated(vote(voters, votes), mean_of_logits(gates), self.rare)
        return vote(voters, votes) if len(voters) > 1 else voters[0]


def _recoded(lesson: Lesson, code: np.ndarray) -> Lesson:
    """With targets in other classes, and without the labels that have none of them."""
    targets = lesson.targets @ code
    labelled = lesson.labelled[targets[lesson.labelled].any(axis=1)]
    return replace(lesson, targets=targets, labelled=labelled if len(labelled) else lesson.labelled)


def _passing(member: Member) -> Classifier:
    same = np.eye(member.held_out.shape[1])
    return Classifier(same, np.zeros(len(same)), same)
