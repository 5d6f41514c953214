"""The photos that a network learns from, with their targets, in augmented batches."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from active_learning.arrays import Floats, Ints
from swav.views import relit
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.features.hardware import device
from workbench.features.network import as_images
from workbench.features.spec import Encoder
from workbench.store.photos import Photo, out_of_reach
from workbench.store.project import Project
from workbench.store.seasons import inherited_ids, left_out
from workbench.store.splits import TrainingSet, expose
from workbench.support.distributed import join_processes
from workbench.support.progress import say
from workbench.training import workspace

SHIFT = 16
GUESS_WEIGHT, MOST_GUESSED = 0.5, 0.5


@dataclass(frozen=True)
class Dataset:
    """A row per photo. A target is a label, or for `guessed` rows a teacher's probabilities."""

    photos: list[Photo]
    pixels: Pixels
    targets: Floats
    labelled: Ints
    guessed: Ints
    damage: Floats | None = None
    """A teacher's map of each photo, if it has a meter."""

    def steps(self, epochs: float, batch: int) -> int:
        photos = len(self.labelled) + min(len(self.guessed), 4 * len(self.labelled) + 1000)
        return max(round(epochs * photos / batch / join_processes()[1]), 1)

    def without(self, rows: Ints) -> Dataset:
        labelled, guessed = (np.setdiff1d(kept, rows) for kept in (self.labelled, self.guessed))
        return replace(self, labelled=labelled, guessed=guessed)

    def guessing(self, rows: Ints, guesses: Floats) -> Dataset:
        targets = self.targets.copy()
        targets[rows] = guesses
        return replace(self, targets=targets, guessed=rows)

    def taught(self, beliefs: Mapping[str, Floats], maps: Mapping[str, Floats]) -> Dataset:
        """With a teacher's guesses for the unlabelled photos, and any maps of damage, by id."""
        rows = np.setdiff1d(np.flatnonzero([p.id in beliefs for p in self.photos]), self.labelled)
        guesses = np.array([beliefs[self.photos[row].id] for row in rows])
        damage = np.stack([maps[photo.id] for photo in self.photos]) if maps else None
        taught = replace(self, damage=damage)
        return taught.guessing(rows, guesses.reshape(len(rows), self.targets.shape[1]))

    def batch(self, size: int, rng: torch.Generator) -> tuple[Tensor, ...]:
        """Images, targets and any maps. However large the pool, labels are at least half."""
        share = min(len(self.guessed) / (len(self.guessed) + len(self.labelled)), MOST_GUESSED)
        guesses = round(size * share)
        rows = np.concatenate(
            [
                source[torch.randint(len(source), (count,), generator=rng).numpy()]
                for source, count in ((self.labelled, size - guesses), (self.guessed, guesses))
                if count
            ]
        )
        targets = torch.tensor(self.targets[rows], dtype=torch.float32, device=device())
        targets[size - guesses :] *= GUESS_WEIGHT
        images = relit(as_images(self.pixels[rows]), rng)
        if self.damage is None:
            return _moved(images, rng), targets
        damage = torch.tensor(self.damage[rows, None], dtype=torch.float32, device=device())
        # As a fourth channel, the map moves with its photo.
        both = _moved(torch.cat([images, functional.interpolate(damage, images.shape[2:])], 1), rng)
        return both[:, :3].contiguous(memory_format=torch.channels_last), targets, both[:, 3:]


def dataset_of(
    project: Project, encoder: Encoder, training: TrainingSet, with_pool: bool
) -> Dataset:
    """Every labelled photo and, `with_pool`, the others, as yet without guesses."""
    labels, wanted = training.labels, training.photos if with_pool else training.labelled
    usable = {p.key: p for p in wanted if p.paths and p.id not in training.ungradable}
    if gone := inherited_ids(project).intersection(p.id for p in training.labelled if not p.paths):
        say(left_out(len(gone)))
    expose(project, (photo.id for photo in usable.values()))
    batches = decoded(project, list(usable.values()), view_of(project, encoder), "Reading")
    keys, pixels = workspace.pixel_store(project, batches, encoder.size)
    photos = [usable.pop(key) for key in keys]
    if unread := [photo for photo in usable.values() if photo.id in labels]:
        raise out_of_reach(unread)
    known = np.array([labels.get(photo.id, -1) for photo in photos])
    targets = (known[:, None] == np.arange(len(project.scale.classes))).astype(float)
    return Dataset(photos, pixels, targets, np.flatnonzero(known >= 0), np.zeros(0, int))


def _moved(images: Tensor, rng: torch.Generator) -> Tensor:
    """Flips, and a shift that wraps round. No pixel is lost, so no damage is."""
    flips = (torch.rand(len(images), 2, generator=rng) < 0.5).tolist()
    shifts = torch.randint(-SHIFT, SHIFT + 1, (len(images), 2), generator=rng).tolist()
    moved = [
        image.flip([axis for axis in (0, 1) if flip[axis]]).roll(shift, (0, 1))
        for image, flip, shift in zip(images.permute(0, 2, 3, 1), flips, shifts, strict=True)
    ]
    return torch.stack(moved).permute(0, 3, 1, 2)
