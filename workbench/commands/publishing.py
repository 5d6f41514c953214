"""Keeps `exports/current` on the model to deliver, and runs the user's delivery command."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from exporters.placing import holds_only_a_bundle
from exporters.runtime.bundle import MANIFEST, Bundle, Refused, checksum
from exporters.runtime.switching import is_current, make_current
from workbench.commands.small_models import keep_small_model, needs_small_model, small_model
from workbench.deployment.predicting import grades_of
from workbench.models.storing import load_model
from workbench.store.project import Project
from workbench.store.versions import bundle_name
from workbench.support.errors import Busy, WorkbenchError
from workbench.support.files import partial_path

KEPT_BUNDLES = 3
PUBLISHED = "bundles that passes wrote"
COMMAND_SECONDS = 3600


def publish(project: Project) -> Iterator[str]:
    """Does whatever is still owed, after a promotion or a rollback, and says so.

    A Jetson gets a small model or nothing; any other target gets the model in use.
    """
    number = project.recall("model")
    if needs_small_model(project):
        with suppress(Busy):  # A heavy pass is distilling one already.
            yield from keep_small_model(project)
        small = small_model(project)
        number = small and small.id
    if not number:
        return
    exports, target = project.subfolder("exports"), project.settings.jobs.target
    bundle, current = exports / bundle_name(project, number, target), exports / "current"
    if not _is_up_to_date(project, number, bundle):
        from workbench.commands.exporting import export

        if not bundle.exists():
            project.remember(PUBLISHED, [*(project.recall(PUBLISHED) or []), bundle.name])
        export(project, target, model=number)
        yield f"Exported model {number}."
    if not is_current(str(current), str(bundle)):
        make_current(str(current), str(bundle))
        yield f"Switched exports/current to model {number}."
    _prune(project, bundle)
    yield from _deliver(project, number, bundle)


def _is_up_to_date(project: Project, number: int, folder: Path) -> bool:
    """Not so after an upgrade, or once a class has been renamed."""
    try:
        written = Bundle(str(folder)).grades
    except Refused, FileNotFoundError:
        return False
    today = grades_of(project, load_model(project, number))
    return (written.header, list(written.edges)) == (today.header, list(today.edges))


def _prune(project: Project, in_use: Path) -> None:
    """Only bundles that a pass wrote and nobody has changed. Each can be made again."""
    names = list(dict.fromkeys(project.recall(PUBLISHED) or []))
    old = [name for name in names[:-KEPT_BUNDLES] if name != in_use.name]
    for name in old:
        if holds_only_a_bundle(folder := in_use.parent / name):
            with partial_path(in_use.parent) as doomed:  # A kill must not leave half a bundle.
                folder.rename(doomed)
    if old:
        project.remember(PUBLISHED, [name for name in names if name not in old])


def _deliver(project: Project, number: int, bundle: Path) -> Iterator[str]:
    jobs, content = project.settings.jobs, checksum(str(bundle / MANIFEST))
    if jobs.after_promotion and project.recall("delivered") != content:
        command = [word.replace("{bundle}", str(bundle)) for word in jobs.after_promotion]
        try:
            subprocess.run(
                command,
                cwd=project.folder,
                stdout=sys.__stderr__,
                check=True,
                timeout=COMMAND_SECONDS,
            )
        except (OSError, subprocess.SubprocessError) as error:
            # The error's own text repeats the command, which may hold a password.
            cause = getattr(error, "returncode", None) or type(error).__name__
            raise WorkbenchError(
                f"`after_promotion` failed ({cause}); the next pass tries again."
            ) from None
        project.remember("delivered", content)
        yield f"Delivered model {number}."
