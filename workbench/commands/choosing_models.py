"""`models --use`."""

from workbench.models.storing import load_model
from workbench.models.warming import warm_cache
from workbench.store.project import Project
from workbench.store.versions import Version, put_into_use, version


def use_model(project: Project, number: int, pin: bool = False) -> Version:
    """Makes `predict` and `export` use a model; this is how to roll back.

    Unattended passes do not replace a pinned model. Choosing or training one by hand does.
    """
    load_model(project, number)  # One whose file is lost must not go into use.
    put_into_use(project, number, pin)
    warm_cache(project)
    return version(project)
