"""The figures that `evaluate` prints describe today's photos, and say what they rest on."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import workbench
from tests.helpers import by_name, configure, grade_a_batch, label, rows, small_project
from workbench.analysis.evaluation import evaluate_with_answers
from workbench.features import hardware
from workbench.features.network import BackboneNetwork
from workbench.store import splits
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.audit import audit_sample, record_census
from workbench.store.photos import all_photos
from workbench.store.queue import Request, reserve
from workbench.support.files import now


def arrive(project, names):
    with project.transaction():
        for number, name in enumerate(names):
            project.insert(
                "photos",
                id=name,
                orientation=1,
                sharpness=1,
                brightness=0.5,
                group_id=name,
                audit=number % 5 == 0,
            )


def grade(project, names, origin):
    record(project, [Answer(n, "grade", "mild", "ana", origin, "", "k", now()) for n in names])


def test_a_census_does_not_outweigh_the_photos_that_came_later(tmp_path):
    project = small_project(tmp_path)
    old, new = [f"old{n}" for n in range(400)], [f"new{n}" for n in range(1000)]
    arrive(project, old)
    grade(project, old, Origin.IMPORT)
    record_census(project, Labels(project))
    arrive(project, new)
    before = audit_sample(project, Labels(project))
    assert (sum(before.weights), before.uncovered) == (400, 1000)

    drawn = [key for key in splits.undrawn_audit_ids(project) if key in new][:16]
    reserve(project, [Request(key, "", drawn=True) for key in drawn])
    assert audit_sample(project, Labels(project)).uncovered == 1000
    grade(project, drawn, Origin.GRADING)
    after = audit_sample(project, Labels(project))
    right = [photo.id in old for photo in after.photos]
    assert (len(right), after.uncovered) == (96, 0)
    assert np.average(right, weights=after.weights) == pytest.approx(400 / 1400)


def test_evaluate_counts_what_predict_writes_even_with_bfloat16(tmp_path, drawn, monkeypatch):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda: True)
    monkeypatch.setattr(BackboneNetwork, "suits_bfloat16", True)
    project, files = small_project(tmp_path / "p", audit=0.5), sorted(drawn.photos.iterdir())[:40]
    workbench.add(project, files)
    label(project, {file.name: drawn.truth[file.name] for file in files})
    workbench.train(project)
    result, scored = evaluate_with_answers(project)
    workbench.predict(project, [p.paths[0] for p in scored.photos], tmp_path / "out.csv")
    written = {row["file"]: row for row in rows(tmp_path / "out.csv")}
    written = [written[photo.paths[0]] for photo in scored.photos]
    found = [[float(row[f"p_{name}"]) for name in project.scale.classes] for row in written]
    assert np.abs(scored.probabilities - found).max() < 0.002
    right = [row["label"] == drawn.truth[Path(row["file"]).name] for row in written]
    assert result.accuracy.value == pytest.approx(np.mean(right))


def test_corrections_made_after_seeing_the_model_are_not_scored(project, drawn):
    audit = [name for name, photo in by_name(project).items() if photo.audit]
    wrong = {name: "severe" for name in audit if drawn.truth[name] == "healthy"}
    label(project, drawn.truth | wrong)
    workbench.train(project)
    blind = workbench.evaluate(project).accuracy
    label(project, drawn.truth)
    after = workbench.evaluate(project)
    assert after.accuracy == blind
    assert f"blind grade counts for {len(wrong)} photos" in after.about


def test_chosen_labels_are_cross_validated_and_named_so(project, drawn):
    label(project, dict(list(drawn.truth.items())[:150]))
    workbench.train(project)
    result = workbench.evaluate(project)
    assert (result.basis, result.photos) == ("cross-validation", result.model.labels)
    assert result.about.startswith("Cross-validated")
    assert result.accuracy.value > 0.7
    label(project, drawn.truth)
    result = workbench.evaluate(project)
    assert (result.basis, result.photos) == ("audit", workbench.status(project).audit_photos)


def test_few_plants_are_not_promised_an_audit_figure(project, drawn, tmp_path):
    lines = [f"{name},plant {int(p.group_id, 16) % 12}" for name, p in by_name(project).items()]
    (tmp_path / "plants.csv").write_text("\n".join(["file,group", *lines]))
    workbench.add(project, [drawn.photos], tmp_path / "plants.csv")
    grade_a_batch(project, drawn.truth, 60)
    workbench.train(project)
    result = workbench.evaluate(project)
    assert result.basis == "cross-validation"
    assert "Each batch" not in result.about


def test_adding_during_the_first_training_moves_nothing_into_the_audit(project, drawn, tmp_path):
    label(project, drawn.truth)
    learning = {photo.id for photo in splits.training_set(project, Labels(project)).photos}
    # New groups have new lots, so a redraw would take some of those photos.
    lines = [f"{name},plant {number // 2}" for number, name in enumerate(drawn.truth)]
    (tmp_path / "plants.csv").write_text("\n".join(["file,group", *lines]))
    workbench.add(project, [drawn.photos], tmp_path / "plants.csv")
    assert not learning & {photo.id for photo in all_photos(project) if photo.audit}


def test_nothing_is_scored_or_trained_on_what_happens_to_be_in_reach(tmp_path, drawn):
    project, files = small_project(tmp_path / "p", audit=0.4), sorted(drawn.photos.iterdir())[:90]
    for number, file in enumerate(files):
        (drive := tmp_path / f"drive {number % 2}").mkdir(exist_ok=True)
        shutil.copy(file, drive)
    workbench.add(project, [tmp_path / "drive 0", tmp_path / "drive 1"])
    label(project, {file.name: drawn.truth[file.name] for file in files})
    workbench.train(project)
    assert workbench.evaluate(project).basis == "audit"
    label(project, {file.name: "severe" for file in files[:6]})
    shutil.rmtree(project.folder / "cache")
    shutil.rmtree(tmp_path / "drive 1")
    for command in (workbench.evaluate, workbench.train):
        with pytest.raises(workbench.WorkbenchError, match="Connect their drive"):
            command(workbench.Project(project.folder))


def test_a_model_scores_the_same_after_its_classes_are_renumbered(project, drawn):
    numbers = dict(zip(project.scale.classes, "0123", strict=True))
    project = configure(project, scale={"classes": list("0123"), "healthy": "0"})
    label(project, {name: numbers[grade] for name, grade in drawn.truth.items()})
    workbench.train(project)
    before = workbench.evaluate(project)
    renamed = dict(zip("0123", "1234", strict=True))
    project = configure(
        project, scale={"classes": list("1234"), "healthy": "1", "renamed": renamed}
    )
    assert workbench.evaluate(project).confusion == before.confusion
