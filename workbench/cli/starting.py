"""Commands that fill a project and look after it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import workbench
from workbench.cli.columns import Column, Sheet, named
from workbench.cli.output import Force, Report, options, project, reasons
from workbench.cli.seasons import Classes, Unordered
from workbench.reports.wording import status_lines
from workbench.support.formatting import counted, percent


def add(
    paths: Annotated[list[Path] | None, Argument(help="Photos, or folders of them.")] = None,
    table: Annotated[
        list[Path] | None,
        Option(help="A row for each photo (file, plant, date, site and your own), or a plot map."),
    ] = None,
    labels_from_folders: Annotated[
        bool, Option("--labels-from-folders", help="Folder names are labels.")
    ] = False,
    file_column: Column = None,
    group_column: Annotated[
        str | None,
        Option(metavar="TITLES", help="What names a plant, such as Plot,Plant; or none."),
    ] = None,
    date_column: Column = None,
    site_column: Column = None,
    sheet: Sheet = None,
    join_on: Annotated[
        str | None, Option(metavar="TITLES", help="For a plot map; by default, the shared columns.")
    ] = None,
) -> Report:
    """Register and embed photos. They stay where they are.

    Example: workbench add ~/photos --table plants.csv
    """
    columns = named(file=file_column, group=group_column, date=date_column, site=site_column)
    keys = join_on.split(",") if join_on else []
    added = workbench.add(project(), paths or [], table, labels_from_folders, columns, sheet, keys)
    lines = [
        f"Added {counted(added.added, 'photo')}. The project has {added.photos:,}, "
        f"in {counted(added.groups, 'group')}.",
        f"Took {counted(added.labelled, 'label')} from folder names."
        if labels_from_folders
        else "",
        reasons("Not added", added.unreadable),
        reasons("Added, but offered to raters last", added.flagged, limit=10),
    ]
    return Report(added, lines + added.notes)


def remove(
    paths: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    undo: Annotated[bool, Option("--undo", help="Bring them back, with their labels.")] = False,
) -> Report:
    """Take photos out of the project. Their files and their answers are kept.

    Example: workbench remove ~/photos/wrong-crop
    """
    count = workbench.remove(project(), paths, undo)
    verb = "Brought back" if undo else "Removed"
    return Report({"changed": count}, [f"{verb} {counted(count, 'photo')}."])


def status() -> Report:
    """Show where the project stands.

    Example: workbench status --json
    """
    now = workbench.status(project())
    return Report(now, status_lines(now), now.next)


def backup(
    file: Path,
    force: Force = False,
) -> Report:
    """Copy the project, even while it is in use, into one file. Photos are not included.

    Example: workbench backup ~/season.zip
    """
    path = workbench.backup(project(), file, force)
    return Report(
        {"file": str(path)}, [f"Wrote {path}. It holds the credentials; keep it private."]
    )


def restore(file: Path, folder: Annotated[Path, Argument(metavar="DIR")]) -> Report:
    """Unpack a backup into a new folder.

    Example: workbench restore ~/season.zip season
    """
    options.folder /= folder
    restored = workbench.restore(file, options.folder).folder
    return Report({"folder": str(restored)}, [f"Restored {restored}."], "workbench doctor")


def demo(
    folder: Annotated[Path, Argument(metavar="DIR")] = Path("demo"),
    photos: Annotated[Path | None, Option(help="A folder of real photos.")] = None,
    labels: Annotated[Path | None, Option(help="Their labels: file, label.")] = None,
    coffee: Annotated[bool, Option("--coffee", help="Download the public coffee set.")] = False,
    classes: Classes = None,
    unordered: Unordered = False,
    rounds: Annotated[int, Option(min=1, help="Batches of 30 photos.")] = 5,
) -> Report:
    """Run the whole loop, with known labels standing in for the expert.

    Example: workbench demo --photos leaves --labels grades.csv
    """
    options.folder /= folder
    names = classes.split(",") if classes is not None else None
    done = workbench.run_demo(options.folder, photos, labels, coffee, names, not unordered, rounds)
    lines = [done.about]
    for one in done.curve:
        figure = f"accuracy {percent(one.accuracy)}" if one.accuracy else "too few for a figure"
        lines.append(f"{one.model.spent:4} grades, {one.photos} audit photos: {figure}")
    return Report(done, [*lines, f"The exported model is in {done.bundle}."], "workbench up")


COMMANDS = [add, remove, status, backup, restore, demo]
