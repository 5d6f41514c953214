"""`init --from`: a new season that starts with the last one's labels, marks and model."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from workbench.features.cache import BranchCache
from workbench.features.embedding import RELIT, Embedder, cache_file
from workbench.features.inheritance import copy_features, kept_file
from workbench.features.marks import shapes_of
from workbench.features.spec import Encoder, stock_encoder, working_encoder
from workbench.models.adoption import adopted_number
from workbench.models.screening import screen_of
from workbench.store.answers import Labels
from workbench.store.backbones import weights_in_use
from workbench.store.photos import Photo, out_of_reach, photos_by_id
from workbench.store.project import SETTINGS_FILE, Project
from workbench.store.seasons import inherit_backbones, inherit_labels, inherit_model
from workbench.store.settings import Scouting, Trial, as_toml
from workbench.store.shapes import known_shapes
from workbench.store.versions import stored_model
from workbench.support.errors import WorkbenchError
from workbench.support.files import partial_path, write_whole
from workbench.support.formatting import counted


@dataclass(frozen=True)
class Inherited:
    folder: str
    classes: list[str]
    labels: int
    marked: int
    """Photos with marks."""
    model: int | None
    notes: list[str]


def init_from(folder: str | Path, earlier: str | Path) -> Inherited:
    """The earlier project is needed only now, and its photos only if its cache was deleted."""
    folder, old = Path(folder).resolve(), Project(earlier)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise WorkbenchError(f"{folder} is not empty. Name a new folder.")
    labels = Labels(old)
    if not labels.of:
        raise WorkbenchError(f"{old.folder} has no labels to start from.")
    numbers = [number for number in (adopted_number(old), old.recall("model")) if number]
    encoders = {stock_encoder(old), working_encoder(old)}
    encoders |= {Encoder.from_json(stored_model(old, number).encoder) for number in numbers}
    wanted = photos_by_id(old, labels.of)
    if not (photos := _with_features(old, labels, wanted, encoders)):
        raise out_of_reach(wanted)
    notes = []
    if lost := len(wanted) - len(photos):
        notes.append(
            f"Left out {counted(lost, 'label')} whose photos are neither cached nor connected. "
            "To keep them, connect their drive and start again."
        )

    # The folder appears whole or not at all.
    folder.parent.mkdir(parents=True, exist_ok=True)
    with partial_path(folder.parent) as partial:
        new = _with_settings(partial, old)
        inherit_labels(new, old, labels, photos)
        _copy_models(new, old, numbers)
        keys = [photo.key + copy for photo in photos for copy in ("", RELIT)]
        for path in {cache_file(old, one, branch) for one in encoders for branch in one.branches}:
            copy_features(BranchCache(path), BranchCache(kept_file(new, path)), keys)
        model = new.recall("model")
        new.db.close()
        partial.replace(folder)
    marked = sum(photo.id in labels.marks for photo in photos)
    return Inherited(str(folder), old.scale.classes, len(photos), marked, model, notes)


def _with_features(
    old: Project, labels: Labels, photos: list[Photo], encoders: set[Encoder]
) -> list[Photo]:
    """Those that training can do without the files of, once all that is in reach is computed."""
    for encoder in encoders:
        photos = [p for part in Embedder(old, encoder).chunks(photos) for p in part.photos]
    shapes_of(old, [photo for photo in photos if photo.id in labels.marks and photo.file(old)])
    shapes = known_shapes(old)
    return [photo for photo in photos if photo.id not in labels.marks or photo.key in shapes]


def _with_settings(folder: Path, old: Project) -> Project:
    """The old ones, but for the design. Raters' example photos are copied in."""
    references = {}
    for number, (name, file) in enumerate(old.scale.references.items()):
        references[name] = str(source := old.folder / Path(file).expanduser())
        if source.is_file():
            references[name] = f"references/{number}-{source.name}"
            write_whole(folder / references[name], source.read_bytes())
    scale = old.scale.model_copy(update={"references": references})
    changes = {"scale": scale, "trial": Trial(), "scouting": Scouting()}
    write_whole(folder / SETTINGS_FILE, as_toml(old.settings.model_copy(update=changes)).encode())
    return Project(folder)


def _copy_models(new: Project, old: Project, numbers: list[int]) -> None:
    models = new.subfolder("models")
    inherit_backbones(new, old)
    for number in numbers:
        inherited = inherit_model(new, old, number)
        shutil.copy(old.folder / "models" / stored_model(old, number).file, models)
        if number == old.recall("network"):
            new.remember("network", inherited)
        if number == old.recall("model"):
            write_whole(models / f"screen-{inherited}.npy", screen_of(old, number).as_bytes())
    needed = f"{weights_in_use(new)} {new.recall('detector')}"
    for path in old.subfolder("models").iterdir():
        if path.name in needed:
            shutil.copy(path, models)
