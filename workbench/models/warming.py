"""Keeps the cache ahead of the dashboard, which never computes features."""

from workbench.features.embedding import Embedder
from workbench.models.model import load_model
from workbench.store.answers import Labels
from workbench.store.audit import audit_sample
from workbench.store.photos import Photo, photo_sample, photos_by_id
from workbench.store.project import Project

PAGE_SAMPLE = 2000
"""Pages read no more photos than this, beside labelled ones, so size does not slow them."""


def page_photos(project: Project, labels: Labels) -> list[Photo]:
    photos = [*photo_sample(project, PAGE_SAMPLE), *photos_by_id(project, labels.of)]
    return list({photo.id: photo for photo in photos}.values())


def warm_cache(project: Project) -> None:
    if project.recall("model") and project.may_embed:
        encoder, labels = load_model(project).encoder, Labels(project)
        Embedder(project, encoder, exact=True).fill(audit_sample(project, labels).photos)
        Embedder(project, encoder).fill(page_photos(project, labels))
