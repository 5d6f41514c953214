"""`explain`: Grad-CAM pictures, statistics over the photos, and warnings about shortcuts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from exporters.runtime.preprocess import UNREADABLE, open_photo
from exporters.runtime.view import View
from workbench.analysis import attention, shortcuts
from workbench.analysis.attention import Look
from workbench.analysis.results import BACKGROUND_UNCHECKED, Explanation
from workbench.analysis.saved import save
from workbench.deployment.predicting import photos_below, require_some_readable
from workbench.features.decoding import Pixels, decoded, view_of
from workbench.models.grader import Grader
from workbench.models.heat import USUAL_PHOTOS
from workbench.models.model import Model
from workbench.models.storing import load_model
from workbench.store.answers import Labels
from workbench.store.columns import identifier, photo_columns
from workbench.store.outputs import check_output, output_file, write_table
from workbench.store.photos import count_photos, out_of_reach, photo_sample, photos_by_id
from workbench.store.project import Project
from workbench.store.scales import plain
from workbench.store.splits import trainable, training_sample
from workbench.store.versions import version
from workbench.support.errors import WorkbenchError
from workbench.support.formatting import counted
from workbench.support.parallel import in_batches
from workbench.support.pictures import as_jpeg, as_seen, with_heat
from workbench.support.regions import REGION_NAMES, Masks, Regions, find_regions

MOST_PHOTOS = 5000
PICTURES_PER_CLASS, PICTURE_SIDE = 12, 800
STUDY, TABLE = "explanation", "photos.csv"
OUR_PICTURE = re.compile(r"class-\d+-\d{3}-.*\.jpg")


@dataclass(frozen=True)
class _Seen:
    pixels: Pixels
    regions: Regions


def explain(
    project: Project,
    paths: Sequence[str | Path] = (),
    label: str | None = None,
    masks: str | Path | None = None,
    out: str | Path | None = None,
    model: int | None = None,
    photos: int = MOST_PHOTOS,
    force: bool = False,
) -> Explanation:
    """Maps the named class, or the one that each photo gets.

    Without `paths` it takes the project's photos, or a random sample of that many, and looks for
    shortcuts too. With `masks` it takes the photos that have one. Only the model in use, on the
    project's photos and their own classes, gives the study that the dashboard and report show.
    """
    number = version(project, model).id
    chosen, labels = load_model(project, number), Labels(project).of
    wanted, drawn = _class_number(chosen, label), Masks(masks) if masks else None
    own_folder = _folder_name(project, number, wanted, bool(paths))
    folder = Path(out) if out else project.folder / "reports" / own_folder
    _check_folder(project, folder, force)
    files, notes = _files(project, paths, labels, drawn, photos)
    view, grader = view_of(project, chosen.encoder), Grader(project, chosen, quick=True)
    labelled = [] if paths else trainable(photos_by_id(project, labels))
    background = None
    if labelled and chosen.classes == project.scale.classes:
        background = shortcuts.background_check(project, grader, view, labelled, labels)
    if not background and not paths:
        notes.append(BACKGROUND_UNCHECKED)
    usual = training_sample(project, USUAL_PHOTOS)
    pixels = [one for batch in decoded(project, usual, view, "Reading") for one in batch.values()]
    if not pixels:
        raise out_of_reach(usual)
    grader.add_heat_maps(np.stack(pixels))
    unreadable: dict[str, str] = {}
    looks = list(_looks(chosen, grader, view, files, drawn, wanted, unreadable))
    require_some_readable(len(files), unreadable)
    if unreadable:
        notes.append(
            f"{counted(len(unreadable), 'photo')} cannot be read, such as {next(iter(unreadable))}."
        )
    _write(project, folder, looks, chosen.classes, view, force)
    confounders = shortcuts.confounders(labelled, labels, _treatments(project))
    found = Explanation(
        number,
        str(folder),
        len(looks),
        bool(drawn),
        attention.summary(looks, chosen.classes),
        attention.on_lesions(looks),
        background,
        confounders,
        shortcuts.warnings(background, confounders),
        notes,
    )
    return save(project, found) if own_folder == STUDY else found


def _folder_name(project: Project, model: int, wanted: int | None, of_paths: bool) -> str:
    words = [STUDY]
    if model != project.recall("model"):
        words.append(f"model-{model}")
    if wanted is not None:
        words.append(f"class-{wanted}")
    if of_paths:
        words.append("paths")
    return "-".join(words)


def _check_folder(project: Project, folder: Path, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise WorkbenchError(f"{folder} is a file. Name a folder for the pictures and the table.")
    for path in [folder / TABLE, *_pictures_in(folder)]:
        check_output(project, path, "explain", force)


def _pictures_in(folder: Path) -> list[Path]:
    return [path for path in folder.glob("class-*.jpg") if OUR_PICTURE.fullmatch(path.name)]


def _treatments(project: Project) -> dict[str, str]:
    """By photo id. Empty unless the project is a trial."""
    if not (column := plain(project.settings.trial.treatment)):
        return {}
    return {
        photo_id: identifier(text)
        for photo_id, cells in photo_columns(project).items()
        for title, text in cells.items()
        if plain(title) == column
    }


def _class_number(model: Model, label: str | None) -> int | None:
    names = [plain(name) for name in model.classes]
    if label is not None and plain(label) not in names:
        raise WorkbenchError(f"The class must be one of {', '.join(model.classes)}; got {label!r}.")
    return None if label is None else names.index(plain(label))


def _files(
    project: Project,
    paths: Sequence[str | Path],
    labels: dict[str, int],
    masks: Masks | None,
    most: int,
) -> tuple[dict[str, str], list[str]]:
    """Each file's group."""
    if paths:
        files, total = {file: file for file in photos_below(paths)}, 0
    else:
        total = count_photos(project)
        sample = trainable(photo_sample(project, total if masks else most))
        files = {str(file): p.group_id or p.id for p in sample if (file := p.file(project))}
        if not files:
            raise out_of_reach(sample)
    if masks and not (files := {f: group for f, group in files.items() if masks.file_for(Path(f))}):
        raise WorkbenchError(
            "No mask is named as one of the photos, such as leaf-1.png for leaf-1.jpg."
        )
    if total > most and not masks:
        return files, [f"This is a random sample of the {total:,} photos; --photos takes more."]
    return files, []


def _looks(
    model: Model,
    grader: Grader,
    view: View,
    files: dict[str, str],
    masks: Masks | None,
    wanted: int | None,
    unreadable: dict[str, str],
) -> Iterator[Look]:
    def read(file: str) -> _Seen | None:
        try:
            with open_photo(file) as image:
                pixels, regions = view.with_mask(image, masks.of(Path(file)) if masks else None)
        except UNREADABLE as error:
            unreadable[file] = str(error)
            return None
        return _Seen(pixels, regions if masks else find_regions(pixels))

    for batch in in_batches(read, list(files), "Explaining"):
        if not (seen := {file: one for file, one in batch if one}):
            continue
        probabilities, maps = grader.outputs(np.stack([one.pixels for one in seen.values()]))
        predicted = model.decide(list(probabilities))
        for row, (file, one) in enumerate(seen.items()):
            label = int(predicted[row])
            heat = maps[row, label if wanted is None else wanted]
            yield Look(
                file,
                files[file],
                label,
                float(probabilities[row, label]),
                heat,
                *attention.measured(heat, one.regions),
            )


def _write(
    project: Project, folder: Path, looks: list[Look], classes: list[str], view: View, force: bool
) -> None:
    """A table of every photo, and pictures that span each class from sure to unsure."""
    _check_folder(project, folder, force)  # Again, as the work took long.
    for old in _pictures_in(folder):
        old.unlink()
    pictures = {}
    for number, name in enumerate(classes):
        ranked = sorted((one for one in looks if one.label == number), key=lambda o: -o.confidence)
        places = np.linspace(0, len(ranked) - 1, min(len(ranked), PICTURES_PER_CLASS)).round()
        for rank, look in enumerate(ranked[int(place)] for place in places):
            image: Image.Image | None = as_seen(Path(look.file), view, PICTURE_SIDE)
            if image:
                words = re.sub(r"\W+", "-", f"{name[:20]} {Path(look.file).stem[:30]}")
                pictures[look.file] = f"class-{number}-{rank + 1:03}-{words}.jpg"
                with output_file(project, folder / pictures[look.file], "explain") as file:
                    file.write(as_jpeg(with_heat(image, look.heat)))
    regions = [f"{kind}_{region}" for kind in ("hot_on", "area_of") for region in REGION_NAMES]
    rows = [
        [
            one.file,
            classes[one.label],
            *np.round(
                [one.confidence, *one.shares, *one.areas, one.entropy, one.coverage], 4
            ).tolist(),
            pictures.get(one.file, ""),
        ]
        for one in looks
    ]
    header = ["file", "label", "confidence", *regions, "entropy", "coverage", "picture"]
    write_table(project, folder / TABLE, [header, *rows], "explain", force)
