"""Several raters on a real Label Studio server."""

import json
import re
import shutil

import httpx
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import workbench
from tests.helpers import Rater, by_name, configure, grade_by_hotkey, label, log_in
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.photos import all_photos
from workbench.support.files import now


def test_two_raters_differ_and_a_third_settles_it(project, server, browser, drawn):
    reference = {"severe": str(drawn.photos / "leaf-0001.jpg")}
    project = configure(project, raters={"double": 1.0}, scale={"references": reference})
    workbench.sync(project, server.url, server.token)
    workbench.raters(project, ["ana@example.org"])
    (alone,) = workbench.pick(project, 1).photos
    lead = Rater(server, workbench.sync(project).page)
    assert [task["overlap"] for task in lead.tasks()] == [1]
    lead.answer(lead.tasks()[0], "mild")
    workbench.raters(project, ["ana@example.org"], remove=True)

    team = workbench.raters(project, ["Ben@example.org", "cai@example.org"])
    team += workbench.raters(project, ["dee@example.org"], senior=True)[-1:]
    (photo,) = workbench.pick(project, 1).photos
    address = workbench.sync(project).page

    def grade(who, address, key, expected=None):
        with browser.new_context() as context:
            page = context.new_page()
            log_in(page, server.url, who.email, who.password)
            if expected:
                page.goto(address)
                page.get_by_text(expected).wait_for(timeout=90_000)
            assert grade_by_hotkey(page, address, lambda _: key) == photo.id

    grade(team[0], address, "1")
    grade(team[1], address, "4")
    synced = workbench.sync(project)
    assert (synced.reviews, Labels(project).of[photo.id]) == (1, 3)
    grade(team[2], synced.review_page, "2", "raters differ: healthy and severe")
    assert workbench.sync(project).reviews == 0
    assert Labels(project).of == {alone.id: 1, photo.id: 1}
    assert [answer.rater for answer in Labels(project).log[1:]] == [one.email for one in team]
    assert workbench.status(project).spent == 4
    assert all(check.passed for check in workbench.doctor(project))
    assert "refused the token" in workbench.doctor(project, token="wrong")[-1].finding


def test_a_wrong_label_goes_back_with_the_models_view(project, server, page, drawn):
    project = configure(
        project, scale={"references": {"Mild": str(drawn.photos / "leaf-0001.jpg")}}
    )
    photos = by_name(project)
    wrong = next(n for n, grade in drawn.truth.items() if grade == "severe" and not photos[n].audit)
    label(project, drawn.truth | {wrong: "healthy"})
    workbench.train(project)
    assert [one.id for one in workbench.review(project, 1).photos] == [photos[wrong].id]
    log_in(page, server.url, server.username, server.password)
    page.goto(workbench.sync(project, server.url, server.token).review_page)
    page.get_by_text(re.compile("The model says (mild|moderate|severe)")).wait_for()
    for name in ("heat", "reference"):
        page.wait_for_function(f"document.querySelector('img[src*={name}]')?.naturalWidth > 0")


def test_a_removed_photo_leaves_the_queue_and_can_come_back(project, server):
    first, second = workbench.pick(project, 2).photos
    rater = Rater(server, workbench.sync(project, server.url, server.token).page)
    rater.answer(rater.tasks()[0], "mild")
    assert workbench.remove(project, [first.path, second.path]) == 2
    workbench.sync(project)
    assert (len(rater.tasks()), workbench.status(project).photos, Labels(project).of) == (
        1,
        198,
        {},
    )
    workbench.remove(project, [first.path, second.path], undo=True)
    assert (workbench.sync(project).pushed, Labels(project).of) == (1, {first.id: 1})


def test_the_servers_own_export_imports_once(project, server, tmp_path):
    workbench.pick(project, 2)
    rater = Rater(server, workbench.sync(project, server.url, server.token).page)
    for task in rater.tasks():
        rater.answer(task, "mild")
    exported = rater.call(
        "GET", f"/api/projects/{rater.project}/export", params={"exportType": "JSON"}
    )
    (tmp_path / "export.json").write_text(json.dumps(exported))
    assert workbench.import_labels(project, tmp_path / "export.json").imported == 2
    workbench.sync(project)
    assert workbench.import_labels(project, tmp_path / "export.json").imported == 0
    assert workbench.status(project).spent == 2


def test_a_live_backup_restores_unsynced_answers_and_can_be_shared(project, server, tmp_path):
    workbench.pick(project, 1)
    rater = Rater(server, workbench.sync(project, server.url, server.token).page)
    rater.answer(rater.tasks()[0], "severe")
    # The project takes the running server's folder and login as its own.
    (project.folder / "label-studio").symlink_to(server.project.folder / "label-studio")
    shutil.copy(server.project.folder / "secrets.json", project.folder)
    restored = workbench.restore(
        workbench.backup(project, tmp_path / "b.zip"), tmp_path / "restored"
    )
    assert not Labels(restored).of
    with workbench.up(restored, schedule=False, dashboard=False, share=True) as running:
        address = httpx.URL(running.addresses.studio)
        assert address.host != "127.0.0.1"
        assert httpx.get(f"http://127.0.0.2:{address.port}/health", trust_env=False).is_success
        assert all(check.passed for check in workbench.doctor(restored))
    assert list(Labels(restored).of.values()) == [3]


def test_kappa_and_bias_on_a_fine_scale_that_merges_into_actions(project):
    grades = {"0": "healthy", "1": "healthy", "2": "treat", "3": "treat", "4": "treat"}
    project = configure(project, scale={"classes": ["healthy", "treat"], "grades": grades})
    rng, ids = np.random.default_rng(0), [photo.id for photo in all_photos(project)[:60]]
    mild = rng.integers(0, 5, 60)
    harsh = np.minimum(mild + (rng.random(60) < 0.5), 4)
    for rater, given in (("mild", mild), ("harsh", harsh)):
        record(
            project,
            [
                Answer(k, "grade", str(g), rater, Origin.GRADING, "grading", rater, now())
                for k, g in zip(ids, given, strict=True)
            ],
        )
    agreed = workbench.agreement(project)
    assert agreed.kappa.value == pytest.approx(cohen_kappa_score(mild, harsh, weights="quadratic"))
    assert agreed.raters[0].bias.low > 0 > agreed.raters[1].bias.high
    assert [Labels(project).of[key] for key in ids] == (harsh > 1).tolist()
    assert len(Labels(project).disputed) == np.sum((mild > 1) != (harsh > 1))


def test_a_review_stays_settled_when_a_rater_edits_later(project):
    key = all_photos(project)[0].id
    given = [
        ("mild", "ana", "grading"),
        ("moderate", "dee", "review"),
        ("severe", "ana", "grading"),
    ]
    record(
        project,
        [
            Answer(key, "grade", grade, who, Origin(queue), queue, who, now())
            for grade, who, queue in given
        ],
    )
    assert (Labels(project).of, Labels(project).disputed) == ({key: 2}, [])
