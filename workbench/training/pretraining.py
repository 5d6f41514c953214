"""`pretrain`: SwAV on the project's photos. The result becomes a candidate backbone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import swav
from active_learning.arrays import Floats
from exporters.runtime.grading import photo_paths
from exporters.runtime.preprocess import UNREADABLE
from exporters.runtime.view import View
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.features.hardware import mixed_precision, suit_training
from workbench.features.network import load_trunk
from workbench.features.spec import Branch, Encoder, working_encoder
from workbench.features.trunk import Trunk
from workbench.importers.inspection import inspect
from workbench.models.heat import damage_maps
from workbench.models.storing import load_model, store_file
from workbench.models.warming import warm_cache
from workbench.store.answers import Labels
from workbench.store.backbones import backbones
from workbench.store.photos import Photo, all_photos
from workbench.store.project import Project
from workbench.store.splits import expose, exposed, training_sample
from workbench.support.distributed import agreed, is_first_process, join_processes
from workbench.support.errors import WorkbenchError
from workbench.support.parallel import in_batches
from workbench.training import workspace
from workbench.training.candidates import Candidate, add_candidate, list_backbones, review_backbones
from workbench.training.loop import Stage, Step, optimise
from workbench.training.recipe import Pretraining
from workbench.training.workspace import MAX_PHOTOS, Workspace, workspace_for

MINUTES = 10
MIN_PHOTOS = 8


@dataclass(frozen=True)
class Pretrained:
    photos: int
    steps: int
    loss: float
    backbone: Candidate


class Pooled(nn.Module):
    """A trunk's means at every depth, side by side."""

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, images: Tensor) -> Tensor:
        with mixed_precision():
            maps, _ = self.trunk(images)
        return torch.cat([one.mean((2, 3), dtype=torch.float32) for one in maps], 1)


def pretrain(
    project: Project,
    minutes: float | None = None,
    backbone: str | None = None,
    extra: Sequence[str | Path] = (),
    start_from: str | Path | None = None,
    from_scratch: bool = False,
    recipe: swav.Recipe | None = None,
) -> Pretrained | None:
    """Audit groups take no part. Under torchrun, all processes but the first return None."""
    if start_from and (backbone or from_scratch):
        raise WorkbenchError("--start-from brings its own backbone; drop the other options.")
    files, encoder = photo_paths(map(str, extra)), working_encoder(project)
    with workspace_for(project, minutes or MINUTES) as space:
        branch = _borrow(project, start_from) if start_from else _published(project, backbone)
        own, view = training_sample(project, MAX_PHOTOS, "swav"), view_of(project, encoder)
        expose(project, (photo.id for photo in own))
        others = _extra_photos(project, files[:: len(files) // MAX_PHOTOS + 1], view)
        batches = chain(decoded(project, own, view, "Reading"), others)
        keys, pixels = workspace.pixel_store(project, batches, encoder.size)
        expose(project, sorted(set(keys) - {photo.key for photo in own}))
        interest, recipe = _interest(project, own, keys), recipe or swav.Recipe()
        branch, last = _swav(space, branch, keys, pixels, recipe, 1, from_scratch, interest)
        if not is_first_process():
            return None
        return Pretrained(len(keys), last.number, last.loss, _put_forward(project, branch))


def pretrained_branch(
    space: Workspace,
    encoder: Encoder,
    branch: Branch,
    photos: Sequence[Photo],
    settings: Pretraining,
    share: float,
) -> Branch:
    """SwAV as a part of a recipe, in a `share` of the time that is left."""
    expose(space.project, (photo.id for photo in photos))
    batches = decoded(space.project, photos, view_of(space.project, encoder), "Reading")
    keys, pixels = workspace.pixel_store(space.project, batches, encoder.size)
    recipe = replace(swav.Recipe(**settings.model_dump()), tile=settings.tile or None)
    return _swav(space, branch, keys, pixels, recipe, share)[0]


def _swav(
    space: Workspace,
    branch: Branch,
    keys: list[str],
    pixels: Pixels,
    recipe: swav.Recipe,
    share: float,
    from_scratch: bool = False,
    interest: Floats | None = None,
) -> tuple[Branch, Step]:
    if len(keys) < MIN_PHOTOS:
        raise WorkbenchError(f"SwAV needs {MIN_PHOTOS} readable photos; there are {len(keys)}.")
    project, size = space.project, (pixels.shape[2], pixels.shape[1])
    torch.manual_seed(seed := project.settings.seed)
    trunk = load_trunk(project, branch, size, pretrained=not from_scratch)
    recipe = _suited(recipe, trunk, branch, from_scratch)
    trunk.accept_any_size()
    suit_training(trunk)
    checkpoint = space.checkpoint_for(branch, recipe, keys, pixels[0].tobytes(), seed)
    task = swav.Task(Pooled(trunk), sum(trunk.channels), pixels, recipe, interest)
    try:
        *_, last = workspace.shown(run_swav(task, space.seconds(share), seed, checkpoint), "SwAV")
    except WorkbenchError:
        checkpoint.unlink(missing_ok=True)
        raise
    # Every process writes the same bytes, and a recipe's networks may start from them.
    return replace(branch, weights=store_file(project, "backbone", trunk.as_bytes())), last


def run_swav(
    task: swav.Task, seconds: float, seed: int = 0, checkpoint: Path | None = None
) -> Iterator[Step]:
    """Yields the smoothed loss, and stops if SwAV collapses."""
    stages, steps = [Stage(*one) for one in task.stages], -(-task.steps // join_processes()[1])
    for step in optimise(task.module, stages, task.batch, seconds, steps, seed, checkpoint):
        loss = task.smoothed(step.loss)
        if agreed(task.has_collapsed(step.done)):
            raise WorkbenchError(
                f"SwAV collapsed, at a loss of {step.loss:.2f}: it tells no photos apart. They may "
                "be blank or all alike. Add more varied ones, or start from pretrained weights."
            )
        yield replace(step, loss=loss)


def _interest(project: Project, photos: Sequence[Photo], keys: list[str]) -> Floats | None:
    """Where the model in use sees damage. Small symptoms would otherwise be on few tiles."""
    if not project.recall("model") or not (model := load_model(project)).meters:
        return None
    if not model.encoder.sees_as(working_encoder(project)):
        return None
    maps = damage_maps(project, model, photos)
    nowhere = np.zeros_like(next(iter(maps.values())))
    return np.stack([maps.get(key.split(":")[0], nowhere) for key in keys])


def adopt_backbone(project: Project, source: str | Path) -> Candidate:
    """Takes another project's newest backbone as a candidate, without training it further."""
    with project.lock("training"):
        return _put_forward(project, _borrow(project, source))


def _put_forward(project: Project, branch: Branch) -> Candidate:
    add_candidate(project, branch)
    with project.lock("train"):
        review_backbones(project, Labels(project))
    warm_cache(project)
    return list_backbones(project)[-1]


def _published(project: Project, name: str | None) -> Branch:
    """The named backbone; by default the last one in the settings."""
    known = project.settings.features.backbones
    zoom = {backbone.name: backbone.zoom for backbone in known}
    name = name or known[-1].name
    return Branch(name, zoom.get(name, 1.0))


def _borrow(project: Project, source: str | Path) -> Branch:
    other = Project(source)
    if not (found := backbones(other)):
        raise WorkbenchError(f"{source} has no backbone. Run `workbench pretrain` there first.")
    values = found[-1].branch
    content = (other.folder / "models" / values["weights"]).read_bytes()
    expose(project, exposed(other))
    return replace(Branch(**values), weights=store_file(project, "backbone", content))


def _extra_photos(project: Project, files: list[str], view: View) -> Iterator[dict[str, Pixels]]:
    """By id, without copies of the project's own photos, some of which are audit photos."""
    known = {photo.id for photo in all_photos(project)}

    def read(file: str) -> dict[str, Pixels]:
        try:
            photo = inspect(Path(file), view)
        except UNREADABLE:
            return {}
        return {} if photo.id in known else {photo.id: photo.pixels}

    for batch in in_batches(read, files, "Reading"):
        yield from (found for _, found in batch)


def _suited(recipe: swav.Recipe, trunk: Trunk, branch: Branch, from_scratch: bool) -> swav.Recipe:
    def whole_patches(side: int) -> int:
        return trunk.step * max(round(side * branch.zoom / trunk.step), 2)

    recipe = replace(
        recipe,
        large_crop=whole_patches(recipe.large_crop),
        small_crop=whole_patches(recipe.small_crop),
    )
    if from_scratch:
        return replace(recipe, backbone_rate=recipe.head_rate, freeze_normalisation=False)
    return replace(recipe, backbone_rate=recipe.backbone_rate * trunk.learning_rate_scale)
