"""Keeps the cache ahead of the dashboard, which never computes features."""

from workbench.features.conditions import find_new_conditions
from workbench.features.embedding import RELIT, Embedder
from workbench.features.spec import working_encoder
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.audit import audit_sample
from workbench.store.backbones import backbone_in_use
from workbench.store.photos import Photo, count_photos, photo_sample, photos_by_id
from workbench.store.project import Project
from workbench.store.splits import first_photos

PAGE_SAMPLE = 2000
"""Pages read no more photos than this, beside labelled ones, so size does not slow them."""


def page_photos(project: Project, labels: Labels) -> list[Photo]:
    photos = [*photo_sample(project, PAGE_SAMPLE), *photos_by_id(project, labels.of)]
    return list({photo.id: photo for photo in photos}.values())


def warm_cache(project: Project) -> None:
    if project.may_embed:  # Done here, picking and training need no torch.
        Embedder(project, working_encoder(project)).fill(first_photos(project), RELIT)
        if backbone_in_use(project) and count_photos(project):
            from workbench.features.lookup import searchable  # Only now is FAISS needed.

            searchable(project)
    if project.recall("model") and project.may_embed:
        model, labels = load_model(project), Labels(project)
        Embedder(project, model.encoder, exact=True).fill(audit_sample(project, labels).photos)
        Embedder(project, model.encoder).fill(page_photos(project, labels))
        find_new_conditions(project)
