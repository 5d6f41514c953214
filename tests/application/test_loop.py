import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import workbench
from exporters.runtime.bundle import Bundle
from tests.helpers import by_name, configure, grade_a_batch, label, rows, small_project
from workbench.commands.demo.leaves import draw_set
from workbench.models.storing import load_model
from workbench.selection.batches import AUDIT_REASON
from workbench.store.answers import Labels
from workbench.store.photos import all_photos
from workbench.training.promotion import judge


def test_no_photo_is_offered_twice_and_audit_photos_are_mixed_in(project, drawn):
    audit = {photo.id for photo in all_photos(project) if photo.audit}
    first = grade_a_batch(project, drawn.truth, 40)
    assert sum(photo.id in audit for photo in first) == 8
    assert any(photo.id in audit for photo in first[:20])
    offered = first + workbench.pick(project, 7).photos + workbench.pick(project, 500).photos
    assert len({photo.id for photo in offered}) == len(offered) == 200
    assert {photo.id for photo in offered if photo.reason == AUDIT_REASON} == audit
    assert any("torn between" in photo.reason for photo in offered)
    assert workbench.pick(project, 5).photos == []


def test_map_strategies_run_on_cached_patches(project, drawn, tmp_path):
    grade_a_batch(project, drawn.truth)
    twin = workbench.Project(shutil.copytree(project.folder, tmp_path / "twin"))
    plain, with_maps = workbench.pick(twin, 20), workbench.pick(project, 20, "default+maps")
    assert {one.id for one in plain.photos} != {one.id for one in with_maps.photos}
    assert any("heat maps" in one.reason for one in workbench.pick(twin, 5, "disagreement").photos)


def test_the_budget_curve_rescores_every_round_on_todays_audit(project, drawn):
    for _ in range(3):
        grade_a_batch(project, drawn.truth)
        workbench.train(project)
        if len(workbench.versions(project)) == 1:
            assert "Too few audit photos" in workbench.evaluate(project).about
    curve = workbench.budget_curve(project)
    assert [(one.model.spent, one.model.labels, one.photos) for one in curve] == [
        (30, 24, 18),
        (60, 48, 18),
        (90, 72, 18),
    ]
    assert curve[-1].accuracy.value > 0.7
    assert workbench.train(project).id == 3


def test_audit_labels_change_no_model(trained):
    before = load_model(trained)
    label(trained, {name: "severe" for name, photo in by_name(trained).items() if photo.audit})
    trained.db.execute("UPDATE models SET inputs = ''")  # Forces a real refit.
    assert workbench.train(trained).id == 2
    assert np.array_equal(load_model(trained).classifier.weights, before.classifier.weights)
    assert before.held_out.keys() == {p.id for p in all_photos(trained) if not p.audit}


def test_predict_grades_photos_that_were_never_added(trained, tmp_path):
    photos, labels = draw_set(tmp_path / "unseen", 40, seed=9)
    (photos / "broken.jpg").write_bytes(b"no")
    done = workbench.predict(trained, [photos], tmp_path / "out.csv")
    found, truth = rows(tmp_path / "out.csv"), {r["file"]: r["label"] for r in rows(labels)}
    assert list(done.unreadable) == [str(photos / "broken.jpg")]
    assert list(found[0]) == [
        "file",
        "label",
        "confidence",
        *(f"p_{c}" for c in trained.scale.classes),
        "flag",
    ]
    assert np.mean([row["label"] == truth[Path(row["file"]).name] for row in found]) > 0.75
    assert all(row["confidence"] == row[f"p_{row['label']}"] for row in found)


def test_simulate_saves_paired_curves(trained):
    done = workbench.simulate(trained, ["default"], budget=50, seeds=2)
    random, default = done.strategies
    assert done.budgets == [20, 40, 50]
    assert default.gain_over_random[0].value == pytest.approx(
        default.macro_f1[0].value - random.macro_f1[0].value
    )
    assert done.target == pytest.approx(random.macro_f1[-1].value)
    assert default.macro_f1[-1].low > 0.5
    assert (trained.folder / "reports" / "simulation.json").exists()


def test_a_model_that_misses_infestations_is_not_promoted(trained):
    model, labels = load_model(trained), Labels(trained)
    assert judge(trained, model, labels)[0]
    lenient = replace(model.classifier, rule=np.diag([1000.0, 1, 1, 1]))
    promoted, why = judge(trained, replace(model, classifier=lenient), labels)
    assert not promoted
    assert "missed infestations +" in why
    assert "classes have changed" in judge(trained, replace(model, classes=list("abcd")), labels)[1]


def test_an_unplugged_drive_loses_nothing(tmp_path, drawn):
    drive = shutil.copytree(
        drawn.photos, tmp_path / "drive", ignore=lambda _, names: sorted(names)[30:]
    )
    project = configure(small_project(tmp_path / "project"), jobs={"queue": 0})
    workbench.add(project, [drive])
    label(project, {f"leaf-000{n}.jpg": "mild" for n in range(9)})
    drive.rename(tmp_path / "away")
    assert "Connect their drive" in workbench.run(project).failed[0]
    assert workbench.pick(project, 5).photos == []
    assert (workbench.status(project).photos, workbench.status(project).labelled) == (30, 9)
    assert workbench.add(project, [tmp_path / "away"]).added == 0
    assert not workbench.run(project).failed


def test_a_costly_miss_means_fewer_healthy_calls_in_predict_and_export(project, drawn, tmp_path):
    grade_a_batch(project, drawn.truth, 15)
    workbench.train(project)

    def healthy_calls():
        workbench.predict(project, [drawn.photos], tmp_path / "out.csv")
        return sum(row["label"] == "healthy" for row in rows(tmp_path / "out.csv"))

    before = healthy_calls()
    workbench.set_miss_cost(project, 30)
    assert healthy_calls() < before
    assert np.array_equal(
        Bundle(workbench.export(project).folder).rule, load_model(project).classifier.rule
    )
