"""`models --use`."""

from workbench.models.warming import warm_cache
from workbench.store.project import Project
from workbench.store.versions import Version, put_into_use, version


def use_model(project: Project, number: int, pin: bool = False) -> Version:
    """Makes `predict` and `export` use a model; this is how to roll back.

    Unattended passes do not replace a pinned model. Choosing or training one by hand does.
    """
    put_into_use(project, version(project, number).id, pin)
    warm_cache(project)
    return version(project)
