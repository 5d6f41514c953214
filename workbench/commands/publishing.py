"""Keeps `exports/current` on the model in use, and runs the user's delivery command."""

import shutil
import subprocess
import sys
from collections.abc import Iterator

from exporters.runtime.bundle import MANIFEST, point_link
from workbench.store.project import Project
from workbench.store.versions import bundle_name
from workbench.support.errors import WorkbenchError

KEPT_BUNDLES = 3
COMMAND_SECONDS = 3600


def publish(project: Project) -> Iterator[str]:
    """Does whichever of the two is still owed, after a promotion or a rollback, and says so."""
    number, jobs = project.recall("model"), project.settings.jobs
    if not number:
        return
    exports = project.subfolder("exports")
    bundle, link = exports / bundle_name(project, number, jobs.target), exports / "current"
    if not (bundle / MANIFEST).exists():
        from workbench.commands.exporting import export

        export(project, jobs.target, model=number)
        yield f"Exported model {number}."
        # Bundles are large, and any of them can be made again from its model.
        for old in sorted(exports.glob("model-*"), key=lambda p: p.stat().st_mtime)[:-KEPT_BUNDLES]:
            shutil.rmtree(old)
    if link.resolve() != bundle.resolve():
        point_link(str(link), bundle.name)
        yield f"Switched exports/current to model {number}."
    if jobs.after_promotion and project.recall("delivered") != bundle.name:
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
        project.remember("delivered", bundle.name)
        yield f"Delivered model {number}."
