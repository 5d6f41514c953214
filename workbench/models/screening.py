"""Each model's screen: which photos it refuses to grade, and which it grades with a flag."""

from collections.abc import Sequence

import numpy as np

from active_learning.arrays import numbered
from exporters.runtime.preprocess import UNREADABLE, open_photo
from exporters.runtime.screening import FOREIGN, REFUSALS, Screen, read_screen
from workbench.features.decoding import view_of
from workbench.features.embedding import Embedder
from workbench.models import familiarity
from workbench.models.model import Model
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.photos import Photo, photo_sample, photos_by_id, require_all
from workbench.store.project import Project
from workbench.store.splits import trainable
from workbench.store.versions import version
from workbench.support.files import write_whole
from workbench.support.progress import say

SAMPLE = 600
"""Of all photos, and as many again of the labelled ones."""
MEASURED_AGAIN = 12


def screen_of(project: Project, number: int | None = None) -> Screen:
    """Fitted when first needed and then kept, so that home and device go on agreeing."""
    number = version(project, number).id
    path = project.folder / "models" / f"screen-{number}.npy"
    if path.exists():
        return read_screen(str(path))
    screen = _fitted(project, load_model(project, number))
    if FOREIGN in screen.regions:
        write_whole(path, screen.as_bytes())
    else:
        say(
            f"With under {familiarity.LEAST_PHOTOS} photos to compare them with, photos "
            "of other things cannot be refused. Add more photos."
        )
    return screen


def flags(
    project: Project, number: int | None, photos: Sequence[Photo], exact: bool = False
) -> dict[str, str]:
    """By id, for those of the project's photos that have one. It reads only the cache."""
    screen = screen_of(project, number)
    found: dict[str, str] = {}
    for part in Embedder(project, load_model(project, number).encoder, exact).chunks(photos):
        qualities = [(photo.sharpness, photo.brightness) for photo in part.photos]
        pairs = zip(part.photos, screen.flags(qualities, part.features), strict=True)
        found |= {photo.id: flag for photo, flag in pairs if flag}
    return found


def refused(project: Project, number: int | None, photos: Sequence[Photo]) -> dict[str, str]:
    """Why the model cannot grade a photo, by id."""
    return {key: flag for key, flag in flags(project, number, photos).items() if flag in REFUSALS}


def _fitted(project: Project, model: Model) -> Screen:
    labelled = photos_by_id(project, sorted(model.held_out)[:SAMPLE])
    drawn = {photo.id: photo for photo in trainable([*labelled, *photo_sample(project, SAMPLE)])}
    photos = [drawn[key] for key in sorted(drawn.keys() - set(Labels(project).ungradable))]
    limits = familiarity.quality_limits(
        np.array([photo.sharpness for photo in photos]),
        np.array([photo.brightness for photo in photos]),
        np.array([photo.id in model.held_out for photo in photos], bool),
    )
    sound = [photo for photo in photos if not limits.flaw(photo.sharpness, photo.brightness)]
    if not sound:
        return Screen(limits, {})
    embedded = Embedder(project, model.encoder).embedded(sound)
    if len(embedded.photos) < len(sound) / 2:
        require_all(sound, {photo.id for photo in embedded.photos})
    groups = numbered(photo.group_id for photo in embedded.photos)
    graded = np.array([photo.id in model.held_out for photo in embedded.photos])
    regions = familiarity.fit_regions(embedded.features, embedded.source.layouts, groups, graded)
    return Screen(limits, regions, _sharpness_factor(project, model, sound))


def _sharpness_factor(project: Project, model: Model, photos: Sequence[Photo]) -> float:
    """`add` measured sharpness at its own size, which need not be this model's."""
    view, ratios = view_of(project, model.encoder), []
    for photo in photos[:MEASURED_AGAIN]:
        try:
            with open_photo(photo.file(project) or "") as image:
                sharpness, _ = view.with_quality(image)[1]
        except UNREADABLE:
            continue
        if sharpness:
            ratios.append(photo.sharpness / sharpness)
    return float(np.median(ratios)) if ratios else 1.0
