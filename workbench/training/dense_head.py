"""A head with one hidden layer on frozen features, tuned with Optuna on grouped folds."""

import time
from dataclasses import replace

import numpy as np
import optuna
import torch
from torch import nn
from torch.nn import functional

from active_learning import extra_rows, metrics
from active_learning.arrays import Bools, Floats, Ints
from active_learning.calibration import fit_sharpness
from active_learning.classifier import Classifier
from active_learning.crossfit import FOLDS
from workbench.features.spec import Encoder
from workbench.models.model import Model
from workbench.store.splits import TrainingSet
from workbench.support.progress import bar
from workbench.training.folds import fold_groups
from workbench.training.pool import embedded_set
from workbench.training.recipe import DenseHead
from workbench.training.workspace import Workspace

TUNED = {"rate": (1e-5, 1e-2), "weight_decay": (1e-4, 0.3), "dropout": (0.02, 0.6)}


def fit_dense_head(
    space: Workspace, settings: DenseHead, encoder: Encoder, training: TrainingSet
) -> tuple[Model, str]:
    """Also says what the tuning found. Trials are scored on two folds, and the result on five."""
    project, seed = space.project, space.project.settings.seed
    embedded = embedded_set(project, encoder, replace(training, photos=training.labelled))
    labels = np.array([training.labels[photo.id] for photo in embedded.photos])
    columns, start = np.full(sum(embedded.widths), not settings.last_layer_only), 0
    for layout in embedded.source.layouts:
        columns[start:][layout.last_layer] = True
        start += sum(layout.widths)
    data = _Data(embedded.features, columns, labels, len(project.scale.classes), seed)
    folds = [
        np.array([p.group_id in groups for p in embedded.photos])
        for groups in fold_groups(training)
    ]
    note = ""
    if settings.trials:
        settings, note = _tuned(settings, data, folds[:2], space.seconds(0.6))
    logits = data.held_out(settings, folds, space.seconds(FOLDS / (FOLDS + 1)))
    sharpness = fit_sharpness(logits, labels)
    fitted = data.fit(settings, np.ones(len(labels), bool), space.seconds())
    classifier = replace(fitted, weights=sharpness * fitted.weights, bias=sharpness * fitted.bias)
    shares = torch.tensor(sharpness * logits).softmax(1).numpy()
    held_out = dict(zip((photo.id for photo in embedded.photos), shares, strict=True))
    return Model(project.scale.classes, encoder, classifier, held_out), note


class _Data:
    def __init__(
        self, features: Floats, columns: Bools, labels: Ints, classes: int, seed: int
    ) -> None:
        self.features, self.columns = features.astype(np.float32), columns
        self.labels, self.classes, self.seed = labels, classes, seed

    def held_out(self, settings: DenseHead, folds: list[Bools], seconds: float) -> Floats:
        logits = np.zeros((len(self.labels), self.classes))
        for fold in folds:
            logits[fold] = self.fit(settings, ~fold, seconds / len(folds)).logits(
                self.features[fold]
            )
        return logits

    def fit(self, settings: DenseHead, train: Bools, seconds: float) -> Classifier:
        deadline, rows, labels = (
            time.monotonic() + seconds,
            self.features[train][:, self.columns],
            self.labels[train],
        )
        centre, spread = rows.mean(axis=0), rows.std(axis=0)
        scale = 1 / (spread + 0.05 * spread.mean() + 1e-6)
        rows = (rows - centre) * scale
        if settings.adasyn:
            made, made_labels, _ = extra_rows.adasyn(rows, labels, self.classes, self.seed)
            rows, labels = np.concatenate([rows, made]), np.concatenate([labels, made_labels])
        shares = np.eye(self.classes)[labels]
        inputs, targets = (torch.tensor(values, dtype=torch.float32) for values in (rows, shares))
        torch.manual_seed(self.seed)
        hidden, last = (
            nn.Linear(len(centre), settings.units),
            nn.Linear(settings.units, self.classes),
        )
        head = nn.Sequential(hidden, nn.ReLU(), nn.Dropout(settings.dropout), last)
        optimiser = torch.optim.AdamW(
            head.parameters(), settings.rate, weight_decay=settings.weight_decay, fused=True
        )
        for _ in range(max(round(settings.epochs), 1)):
            for batch in torch.randperm(len(inputs)).split(settings.batch):
                optimiser.zero_grad()
                functional.cross_entropy(
                    head(inputs[batch]), targets[batch], label_smoothing=settings.label_smoothing
                ).backward()
                optimiser.step()
            if time.monotonic() > deadline:
                break
        first, first_bias, weights, bias = (p.detach().numpy() for p in head.parameters())
        unscaled = np.zeros((len(self.columns), settings.units), np.float32)
        unscaled[self.columns] = first.T * scale[:, None]
        return Classifier(
            weights.T,
            bias,
            np.eye(self.classes),
            hidden_weights=unscaled,
            hidden_bias=first_bias - centre @ unscaled[self.columns],
        )


def _tuned(
    settings: DenseHead, data: _Data, folds: list[Bools], seconds: float
) -> tuple[DenseHead, str]:
    scored = np.any(folds, axis=0)

    def macro_f1(trial: optuna.Trial) -> float:
        tried = {name: trial.suggest_float(name, *ends, log=True) for name, ends in TUNED.items()}
        predicted = data.held_out(settings.model_copy(update=tried), folds, seconds).argmax(axis=1)
        shown.update()
        matrix = metrics.confusion(data.labels[scored], predicted[scored], data.classes)
        return float(metrics.macro_f1(matrix))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(
        seed=data.seed, n_startup_trials=min(settings.trials // 2, 10)
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(
        {n: float(np.clip(getattr(settings, n), *ends)) for n, ends in TUNED.items()}
    )
    with bar("Tuning", settings.trials, "trial") as shown:
        study.optimize(macro_f1, n_trials=settings.trials, timeout=seconds)
    found = ", ".join(f"{name} {value:.2g}" for name, value in study.best_params.items())
    return settings.model_copy(
        update=study.best_params
    ), f"{len(study.trials)} trials chose {found}."
