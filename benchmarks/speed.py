"""Adding, picking, Grad-CAM and training, each side by side with the usual way to do it."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, MaxHerding
from sklearn.linear_model import LogisticRegression

import swav
import workbench
from active_learning.patches import Patches
from active_learning.space import Space
from active_learning.strategies import STRATEGIES, pick
from benchmarks import plain
from benchmarks.data import WORK, remembered, task
from benchmarks.peers import class_tokens
from benchmarks.report import table
from workbench.features.network import load_trunk
from workbench.features.spec import NETWORK_BRANCH, stock_encoder
from workbench.store.photos import all_photos
from workbench.store.settings import Backbone, Features
from workbench.store.splits import TrainingSet
from workbench.training.datasets import dataset_of
from workbench.training.learner import Learner
from workbench.training.recipe import Network, Stage

LABELS, BATCH, POOL = 300, 50, 20_000
PHOTOS = {"jpg": 320, "heic": 16}
EPOCHS = 10

Row = list[object]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    laps = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        laps.append(time.perf_counter() - began)
    return float(np.median(laps))


def compared(work: str, unit: str, theirs: float, ours: float) -> Row:
    return [work, unit, f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.1f}"]


def phone_sized(count: int, suffix: str = "jpg") -> list[Path]:
    """Real leaves tiled to 12 megapixels."""
    made = [WORK / "12mp" / f"{number}.{suffix}" for number in range(count)]
    made[0].parent.mkdir(parents=True, exist_ok=True)
    for file, path in zip(task("coffee").files, made, strict=False):
        if not path.exists():
            tiled = Image.fromarray(np.tile(np.asarray(Image.open(file)), (12, 8, 1))[:3000, :4000])
            quality = (
                {"quality": 90}
                if suffix == "jpg"
                else {"quality": 50, "enc_params": {"preset": "ultrafast"}}
            )
            tiled.save(path, **quality)
    return made


def added(files: Sequence[Path], backbone: str | None = None) -> workbench.Project:
    shutil.rmtree(WORK / "projects" / "speed", ignore_errors=True)
    project = workbench.init(WORK / "projects" / "speed", classes=task("coffee").classes, audit=0)
    if backbone:
        features = Features(backbones=[Backbone(name=backbone)])
        project.settings = project.settings.model_copy(update={"features": features})
    workbench.add(project, files)
    return project


def adding(suffix: str, backbone: str | None = None) -> Row:
    """Both sides load their models in the time; we also hash, index and group the photos."""
    files = phone_sized(PHOTOS[suffix], suffix)
    project = added(files[:2], backbone)
    encoder = stock_encoder(project)
    backbones = encoder.branches[:-1]
    shapes = [load_trunk(project, branch, encoder.size).shape for branch in backbones]
    theirs = seconds(lambda: plain.embedding([branch.name for branch in backbones], shapes)(files))
    ours = seconds(lambda: added(files, backbone))
    name = {"jpg": "JPEGs", "heic": "HEICs"}[suffix] + ", MobileNetV3 alone" * bool(backbone)
    return compared(
        f"`add`, {len(files)} 12 MP {name}",
        "ms a photo",
        *(1000 * s / len(files) for s in (theirs, ours)),
    )


def picking() -> list[Row]:
    """On class tokens, repeated with noise. The patch head reads real maps from the cache."""
    data, rng, everyone = task("coffee"), np.random.default_rng(0), np.arange(POOL)
    source = rng.integers(len(data.truth), size=POOL)
    tokens = class_tokens(data, data.embedded.features, centred=True).astype(np.float32)
    features = tokens[source] + 0.3 * tokens.std(axis=0) * rng.standard_normal(
        (POOL, 384), np.float32
    )
    _, patches = data.embedded.for_heads()
    assert patches
    start = replace(
        data.start(0).pool,
        groups=everyone,
        twins=everyone,
        poor=np.zeros(POOL, bool),
        labelled=everyone[:LABELS],
        labels=data.truth[source[:LABELS]],
        patches=Patches(lambda rows: patches.of(source[rows]), POOL),
    )
    rows, known = Space(features, [384]).scaled(everyone), np.full(POOL, np.nan)
    known[:LABELS] = start.labels
    model = SklearnClassifier(LogisticRegression(), classes=np.arange(len(data.classes)))
    peers = {
        "BADGE": seconds(lambda: Badge(random_state=0).query(rows, known, model, batch_size=BATCH)),
        "MaxHerding": seconds(
            lambda: MaxHerding(random_state=0).query(rows, known, batch_size=BATCH)
        ),
    }
    ours = seconds(
        lambda: pick(replace(start, space=Space(features, [384])), BATCH, STRATEGIES["default"], 0),
        3,
    )
    return [
        compared(f"Refit and pick, against {name}", "s", theirs, ours)
        for name, theirs in peers.items()
    ]


def training(title: str, files: Sequence[Path], plain_photos: int) -> list[Row]:
    """Ours decodes each photo once, and that time is counted against `EPOCHS` epochs."""
    project, settings, recipe = added(files), Network(), swav.Recipe(epochs=EPOCHS)
    encoder, photos = stock_encoder(project), all_photos(project)

    def finetune() -> None:
        training = TrainingSet(photos, {p.id: n % 5 for n, p in enumerate(photos)}, (), 0)
        learner = Learner(
            load_trunk(project, NETWORK_BRANCH, encoder.size), encoder.size, 5, settings
        )
        dataset = dataset_of(project, encoder, training, with_pool=False)
        list(learner.fit(dataset, Stage(epochs=EPOCHS), 3600, 0, None))

    name, each = NETWORK_BRANCH.name, 1000 / EPOCHS / len(files)
    return [
        compared(
            f"Fine-tuning, {title}",
            "ms a photo",
            1000
            / plain.finetuning_rate(
                files, name, encoder.size, settings.batch, plain_photos // settings.batch
            ),
            each * seconds(finetune),
        ),
        compared(
            f"SwAV, {title}",
            "ms a photo",
            1000 / plain.swav_rate(files, name, recipe, plain_photos // recipe.batch),
            each * seconds(lambda: workbench.pretrain(project, 60, recipe=recipe)),
        ),
    ]


def main() -> None:
    parts: dict[str, Callable[[], list[Row]]] = {
        "adding": lambda: [adding("jpg"), adding("jpg", NETWORK_BRANCH.name), adding("heic")],
        "picking": picking,
        "small": partial(training, "512 x 256 JPEGs", task("coffee").files[:64], 384),
        "large": lambda: training("12 MP JPEGs", phone_sized(64), 128),
    }
    rows = [row for name, part in parts.items() for row in remembered(f"speed {name}", part)]
    table("Against the usual way", ["Work", "Unit", "Theirs", "Ours", "Ratio"], rows)
