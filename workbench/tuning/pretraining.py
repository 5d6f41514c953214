"""`pretrain`: SwAV on the project's photos. The result becomes a candidate backbone."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import torch
from torch import Tensor, nn

import swav
from exporters.runtime.grading import photo_paths
from exporters.runtime.preprocess import UNREADABLE
from workbench.backbones.features import Pixels, decoded, in_batches
from workbench.backbones.network import load_trunk, mixed_precision
from workbench.backbones.spec import Branch, input_size
from workbench.backbones.trunk import Trunk
from workbench.errors import WorkbenchError
from workbench.labels.answers import Labels
from workbench.photos.catalogue import all_photos, lot, training_photos
from workbench.photos.grouping import regroup
from workbench.photos.inspection import inspect
from workbench.project.folder import Project
from workbench.training.candidates import Candidate, add_candidate, list_backbones, review_backbones
from workbench.training.model import store_file
from workbench.tuning import workspace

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
    files, size, seed = photo_paths(map(str, extra)), input_size(project), project.settings.seed
    with workspace.exclusive(project):
        branch = _borrow(project, start_from) if start_from else _published(project, backbone)
        own = sorted(training_photos(project), key=lambda photo: lot(project, "swav", photo.id))
        _note_exposure(project, [])
        others = _extra_photos(project, files[:: len(files) // workspace.MAX_PHOTOS + 1], size)
        batches = chain(decoded(project, own[: workspace.MAX_PHOTOS], size, "Reading"), others)
        keys, pixels = workspace.pixel_store(project, batches, size)
        if len(keys) < MIN_PHOTOS:
            raise WorkbenchError(f"SwAV needs {MIN_PHOTOS} readable photos; there are {len(keys)}.")
        _note_exposure(project, sorted(set(keys) - {photo.key for photo in own}))
        torch.manual_seed(seed)
        trunk = load_trunk(project, branch, size, pretrained=not from_scratch)
        recipe = _suited(recipe or swav.Recipe(), trunk, branch, from_scratch)
        trunk.accept_any_size()
        checkpoint = workspace.checkpoint_for(project, branch, recipe, keys, size, seed)
        seconds = 60 * (minutes or MINUTES)
        steps = swav.pretrain(
            Pooled(trunk), sum(trunk.channels), pixels, recipe, seconds, seed, checkpoint
        )
        try:
            *_, last = workspace.shown(steps, "SwAV")
        except swav.Collapsed as error:
            checkpoint.unlink(missing_ok=True)
            raise WorkbenchError(str(error)) from None
        if not workspace.is_first_process():
            return None
        weights = store_file(project, "backbone", trunk.as_bytes())
        candidate = _put_forward(project, replace(branch, weights=weights))
        checkpoint.unlink(missing_ok=True)
    return Pretrained(len(keys), last.number, last.loss, candidate)


def adopt_backbone(project: Project, source: str | Path) -> Candidate:
    """Takes another project's newest backbone as a candidate, without training it further."""
    return _put_forward(project, _borrow(project, source))


def _put_forward(project: Project, branch: Branch) -> Candidate:
    add_candidate(project, branch)
    with project.lock("train"):
        review_backbones(project, Labels(project))
    return list_backbones(project)[-1]


def _published(project: Project, name: str | None) -> Branch:
    """The named backbone; by default the last one in the settings."""
    known = project.settings.features.backbones
    zoom = {backbone.name: backbone.zoom for backbone in known}
    name = name or known[-1].name
    return Branch(name, zoom.get(name, 1.0))


def _borrow(project: Project, source: str | Path) -> Branch:
    other = Project(source)
    row = other.db.execute("SELECT branch FROM backbones ORDER BY id DESC").fetchone()
    if not row:
        raise WorkbenchError(f"{source} has no backbone. Run `workbench pretrain` there first.")
    values = json.loads(row["branch"])
    content = (other.folder / "models" / values["weights"]).read_bytes()
    _note_exposure(project, [*(p.id for p in training_photos(other)), *other.recall("pretrained")])
    return Branch(**values | {"weights": store_file(project, "backbone", content)})


def _note_exposure(project: Project, ids: Sequence[str]) -> None:
    """Photos from elsewhere that a backbone has seen can never serve as this project's audit."""
    with project.transaction():
        project.remember("pretrained", sorted({*ids, *(project.recall("pretrained") or [])}))
    if set(ids) & {photo.id for photo in all_photos(project) if photo.audit}:
        regroup(project)


def _extra_photos(
    project: Project, files: list[str], size: tuple[int, int]
) -> Iterator[dict[str, Pixels]]:
    """By id, without copies of the project's own photos, some of which are audit photos."""
    known = {photo.id for photo in all_photos(project)}

    def read(file: str) -> dict[str, Pixels]:
        try:
            photo = inspect(Path(file), size)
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
    return replace(recipe, backbone_rate=recipe.backbone_rate * trunk.gentleness)
