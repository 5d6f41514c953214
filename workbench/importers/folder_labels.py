"""`add --labels-from-folders`."""

import getpass
from collections import defaultdict
from pathlib import Path

from workbench.importers.outcome import Imported, graded, log_import
from workbench.store.answers import Labels, Origin
from workbench.store.photo_files import Folders, photo_of_file, removed_files, sources
from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, plain
from workbench.support.errors import listed

SOURCE = "folder names"


def import_folder_labels(project: Project) -> Imported:
    """Labels each photo by the nearest folder that is named as a class, up to the one added.

    A photo that has an answer keeps it, unless it has moved to another class's folder.
    """
    tops = Folders(project, [path for path, flag in sources(project).items() if flag])
    removed, strays = removed_files(project), set()
    given: dict[str, dict[str, str]] = defaultdict(dict)
    for path, photo_id in photo_of_file(project).items():
        top = tops.outermost(path)
        if top is None or path in removed:
            continue
        file = project.folder / path
        folders = file.relative_to(Path(top).parent).parts[:-1] or [file.parent.name]
        if label := next(filter(None, (_label(project, name) for name in reversed(folders))), None):
            given[photo_id][label] = path
        else:
            strays.add(folders[-1])
    labels, user = Labels(project), getpass.getuser()
    earlier = {a.photo_id: a.label or CANNOT_GRADE for a in labels.log if a.source == SOURCE}
    answers, clashes = [], []
    for photo_id, files in given.items():
        if len(files) > 1:
            files = {name: path for name, path in files.items() if (project.folder / path).exists()}
        if len(files) > 1:
            clashes.append(" and ".join(f"{path} ({name})" for name, path in files.items()))
            continue
        for label in files:
            was = earlier.get(photo_id)
            moved = was and (project.scale.spelling(was) or was) != label
            if moved or photo_id not in labels.answered:
                answers.append(graded(photo_id, label, user, Origin.IMPORT, SOURCE))
    notes = [f"Not class names, so left unlabelled:{listed(sorted(strays))}"] if strays else []
    if clashes:
        notes.append(f"Identical photos with different labels were left out:{listed(clashes)}")
    return log_import(project, SOURCE, answers, notes)


def _label(project: Project, folder: str) -> str | None:
    """On a numeric scale, a folder named 12 is a plot, and not 12%."""
    if plain(folder) == CANNOT_GRADE:
        return CANNOT_GRADE
    name = project.scale.spelling(folder)
    return name if name in project.scale.names else None
