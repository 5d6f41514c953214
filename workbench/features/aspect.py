"""The shape of the model's input, which follows the project's usual photo."""

import math
import statistics
from collections.abc import Sequence
from contextlib import suppress

from exporters.runtime.preprocess import UNREADABLE, open_photo
from workbench.store.photo_files import File, photo_of_file
from workbench.store.photos import count_photos
from workbench.store.project import Project
from workbench.support.progress import say

SAMPLE, WIDEST = 50, 3
WORTH_CHANGING = 1.15
"""A new shape means embedding every photo again, and a slight stretch does no harm."""


def choose_aspect(project: Project, arriving: Sequence[File]) -> None:
    """Looks again whenever the photos double, until a model rests on a fair sample's shape."""
    had, aspect = count_photos(project, with_removed=True), project.recall("aspect")
    basis = project.recall("aspect from") or had
    if had + len(arriving) < 2 * basis or (basis >= SAMPLE and project.recall("model")):
        return
    known = photo_of_file(project)
    paths = list(dict.fromkeys([*known, *(file.path for file in arriving)]))
    aspects = []
    for path in paths[:: math.ceil(len(paths) / SAMPLE)]:
        if path in known and not (project.folder / path).exists():
            return  # Photos that are out of reach could not be embedded again.
        with suppress(*UNREADABLE), open_photo(project.folder / path) as image:
            aspects.append(max(image.size) / min(image.size))
    usual = min(statistics.median(aspects or [1]), WIDEST)
    with project.transaction():
        project.remember("aspect from", len(paths))
        if not had or not aspect or max(usual / aspect, aspect / usual) > WORTH_CHANGING:
            project.remember("aspect", usual)
            if had:
                say("Most photos now have another shape, so the earlier ones are embedded again.")
