"""`init --from`: last season's labels train the model, and count in nothing else."""

import shutil
from pathlib import Path

import pytest

import workbench
from tests.helpers import configure, grade_a_batch, label, rows
from workbench.commands.demo.leaves import draw_set
from workbench.commands.seasons import init_from
from workbench.commands.summaries import summary
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.audit import audit_sample
from workbench.store.photos import photos_by_id
from workbench.store.splits import in_audit


def test_a_new_season_starts_from_the_last_without_its_photos(trained, drawn, tmp_path):
    old = Labels(trained)
    marked = max(old.of, key=old.of.get)
    spot = Answer(marked, "marks", None, "ana", Origin.TABLE, "", "m", "2026", marks=((0.5, 0.5),))
    record(trained, [spot])
    photos, table = draw_set(tmp_path / "new", 40, seed=1)
    truth = {row["file"]: row["label"] for row in rows(table)}
    workbench.predict(trained, [photos], tmp_path / "old.csv")

    made = init_from(tmp_path / "next", trained.folder)
    assert (made.labels, made.marked, made.notes) == (200, 1, [])
    with pytest.raises(workbench.WorkbenchError, match="not empty"):
        init_from(tmp_path / "next", trained.folder)
    shutil.rmtree(trained.folder)
    new = workbench.Project(made.folder)
    assert (Labels(new).of, Labels(new).marks) == (old.of, {marked: [(0.5, 0.5)]})
    inherited = photos_by_id(new, old.of)
    assert not in_audit(inherited) and not any(photo.paths for photo in inherited)

    assert workbench.add(new, [photos]).added == 40  # Their names are those of the old photos.
    workbench.predict(new, [photos], tmp_path / "new.csv")
    before, after = ([row["label"] for row in rows(tmp_path / f"{n}.csv")] for n in ("old", "new"))
    assert before == after
    batch = grade_a_batch(new, truth, 30)
    assert {Path(photo.path).parent for photo in batch} == {photos}
    sample = audit_sample(new, Labels(new))
    assert sum(sample.weights) + sample.uncovered == pytest.approx(40)
    (cell,) = summary(new).cells
    assert (cell.photos, cell.graded) == (40, 30) and cell.checks < 30
    assert workbench.export_labels(new, tmp_path / "all.csv", every_photo=True) == 40

    shutil.rmtree(new.folder / "cache")
    own = workbench.status(new).training_labels - 200
    assert workbench.train(new).labels == 200 + own
    label(new, truth)
    workbench.export(new, "onnx", tmp_path / "bundle")
    assert workbench.train(configure(new, scale={"size": 64})).labels <= 40
