"""A model's heat maps for added photos. They are the ones that `Grader` gives from pixels."""

import hashlib
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from active_learning.arrays import Floats
from active_learning.patches import summed
from workbench.features.cache import BranchCache
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.features.embedding import LAYERS_AT_ONCE, Embedder
from workbench.models.model import Model
from workbench.store.photos import Photo, out_of_reach
from workbench.store.project import Project
from workbench.store.splits import training_sample

USUAL_PHOTOS = 16
HEAT_CELL = 8


def heat_maps(
    project: Project, model: Model, photos: Sequence[Photo], labels: Sequence[int]
) -> dict[str, Floats]:
    """By photo id, from 0 to 1: the damage that the model measures or, if it has no meter, the
    Grad-CAM of that photo's label. Photos that cannot be reached are left out.
    """
    if not model.meters:
        return _grad_cams(project, model, photos, labels)
    return {key: one.astype(np.float32) for key, one in damage_maps(project, model, photos).items()}


def damage_maps(project: Project, model: Model, photos: Sequence[Photo]) -> dict[str, Floats]:
    """In half precision. Several meters give the mean of their logits."""
    found = Embedder(project, model.encoder).embedded(photos).photos
    maps: dict[str, Floats] = {}
    readers = [(meter, Embedder(project, model.part(own))) for meter, own in model.meters]
    for start in range(0, len(found), LAYERS_AT_ONCE):
        part, by_meter = found[start : start + LAYERS_AT_ONCE], []
        for meter, embedder in readers:
            embedder.fill(part)
            by_meter.append(np.array([meter.logits(layers) for layers in embedder.layers(part)]))
        damage = expit(summed(by_meter) / len(by_meter)).astype(np.float16)
        maps |= dict(zip((photo.id for photo in part), damage, strict=True))
    return maps


def usual_pixels(project: Project, model: Model) -> Pixels:
    """The photos that Grad-CAM is measured from."""
    drawn = training_sample(project, 8 * USUAL_PHOTOS)
    usual = [photo for photo in drawn if photo.file(project)][:USUAL_PHOTOS]
    batches = decoded(project, usual, view_of(project, model.encoder), "Reading")
    if not (pixels := [one for batch in batches for one in batch.values()]):
        raise out_of_reach(drawn)
    return np.stack(pixels)


def _grad_cams(
    project: Project, model: Model, photos: Sequence[Photo], labels: Sequence[int]
) -> dict[str, Floats]:
    """They take the network, so they are cached."""
    cache = BranchCache(project.subfolder("cache") / "heat-maps.db")
    name = hashlib.sha256(model.encoder.as_json().encode() + model.classifier.weights.tobytes())
    wanted = {photo.key: label for photo, label in zip(photos, labels, strict=True)}
    keys = {key: f"{name.hexdigest()[:12]} {label} {key}" for key, label in wanted.items()}
    found = cache.read("features", list(keys.values()))
    if lacking := [p for p in photos if keys[p.key] not in found and p.file(project)]:
        from workbench.models.grader import Grader

        grader = Grader(project, model, quick=True)
        grader.add_heat_maps(usual_pixels(project, model))
        for batch in filter(
            None, decoded(project, lacking, view_of(project, model.encoder), "Mapping")
        ):
            maps = grader.outputs(np.stack(list(batch.values())))[1].astype(np.float16)
            found |= {
                keys[key]: one[wanted[key]].tobytes() for key, one in zip(batch, maps, strict=True)
            }
        cache.write(found)
    rows = model.encoder.height // HEAT_CELL
    return {
        photo.id: np.frombuffer(found[keys[photo.key]], np.float16)
        .reshape(rows, -1)
        .astype(np.float32)
        for photo in photos
        if keys[photo.key] in found
    }
