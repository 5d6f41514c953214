"""Accuracy on test photos as another phone would have taken them."""

import io
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image, ImageEnhance

from active_learning.metrics import accuracy
from active_learning.simulation import Curve
from benchmarks.data import Task, task
from benchmarks.report import share, table
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.features.embedding import Embedded
from workbench.support.formatting import points

SEEDS, LABELS, PHOTOS = 10, 100, 150


def warm(pixels: Pixels) -> Pixels:
    image = Image.fromarray((pixels * [0.95, 0.85, 0.72]).astype(np.uint8))
    return np.asarray(ImageEnhance.Color(image).enhance(1.25))


def cool(pixels: Pixels) -> Pixels:
    """Brighter, bluer, paler, sharpened and compressed."""
    image = Image.fromarray((pixels * [1.0, 1.08, 1.2]).clip(0, 255).astype(np.uint8))
    image = ImageEnhance.Sharpness(ImageEnhance.Color(image).enhance(0.8)).enhance(2)
    image.save(compressed := io.BytesIO(), "JPEG", quality=60)
    return np.asarray(Image.open(compressed))


def taken_with(phone: Callable[[Pixels], Pixels], data: Task, embedded: Embedded) -> Embedded:
    """The same photos under other ids, so that they are cached apart."""
    source, prefix = embedded.source, phone.__name__
    copies = [replace(photo, id=prefix + photo.id, paths=[]) for photo in embedded.photos]
    if len(source.embedded(copies).photos) < len(copies):
        view = view_of(data.project, source.encoder)
        for batch in decoded(data.project, embedded.photos, view, "Changing the light"):
            source.keep(source.computed({prefix + key: phone(one) for key, one in batch.items()}))
    return source.embedded(copies)


def main() -> None:
    data = task("coffee")
    chosen = np.isin(
        np.arange(len(data.test)),
        np.random.default_rng(0).permutation(np.flatnonzero(data.test))[:PHOTOS],
    )
    same = data.embedded.only(chosen)
    phones = [same, taken_with(warm, data, same), taken_with(cool, data, same)]
    tested = [(one.features, one.for_heads()[1]) for one in phones]
    predicted = np.zeros((2, len(phones), SEEDS, 1, PHOTOS), int)
    for seed in range(SEEDS):
        start = data.start(seed)
        pool = start.labelled(np.random.default_rng(seed).permutation(len(start.answers))[:LABELS])
        space, patches = data.embedded.only(data.members(seed)).for_heads()
        for at, one in enumerate([pool, replace(pool, space=space, patches=patches)]):
            predicted[at, :, seed, 0] = [one.head.decide(one.predict(*photos)) for photos in tested]
    rows, truth, groups = [], data.truth[chosen], data.groups[chosen]
    for title, by_phone in zip(["The default", "Without relit copies"], predicted, strict=True):
        usual, *others = (
            Curve([LABELS], one, truth, groups, len(data.classes)) for one in by_phone
        )
        changes = (points(one.mean_gain_over(usual, accuracy)) for one in others)
        rows.append([title, share(usual.scores(accuracy)[0]), *changes])
    table("Accuracy on coffee", ["Model", "Same phone", "Warm", "Cool"], rows)
