"""Several raters on a real Label Studio server."""

import json
import re
from contextlib import ExitStack
from datetime import timedelta

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import workbench
from tests.helpers import Rater, by_name, configure, label, log_in, open_queue, press_grade, submit
from workbench.importers.annotations import Task
from workbench.label_studio import queues
from workbench.label_studio.client import connected
from workbench.label_studio.dealing import IN_VIEW
from workbench.label_studio.queues import Queues
from workbench.label_studio.view import keys_in
from workbench.store.access import stored
from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.photos import all_photos, lot
from workbench.store.queue import Request, reserve, waiting
from workbench.store.scales import READY_SCALES
from workbench.support.files import now


def join(project, *names, senior=False):
    """New accounts, since the server is shared by all tests."""
    emails = [f"{name}.{project.recall('name')}@example.org" for name in names]
    team = {one.email: one for one in workbench.raters(project, emails, senior)}
    return [team[email] for email in emails]


def acting_as(server, who, page):
    """A rater who is logged in with their own password."""
    rater, form = Rater(server, page), {"email": who.email, "password": who.password}
    del rater.http.headers["Authorization"]
    rater.http.get("/user/login/")
    form["csrfmiddlewaretoken"] = rater.http.cookies["csrftoken"]
    assert rater.http.post("/user/login/", data=form).is_redirect
    rater.http.headers["X-CSRFToken"] = rater.http.cookies["csrftoken"]
    return rater


def photos_of(rater):
    return [task["data"]["photo"] for task in rater.tasks() if not task["annotations"]]


def test_two_raters_at_once_share_only_the_doubles_and_see_only_their_own(project, server, browser):
    project = configure(project, raters={"double": 0.3})
    photos = sorted(all_photos(project), key=lambda photo: lot(project, "double", photo.id))
    double, *singles = (photo.id for photo in [photos[0], *photos[-4:]])
    workbench.sync(project, server.url, server.token)
    team = join(project, "ana", "ben")
    reserve(project, [Request(key, "test") for key in [*singles, double]])
    with workbench.up(project, schedule=False, dashboard=False) as running, ExitStack() as stack:
        pages = [stack.enter_context(browser.new_context()).new_page() for _ in team]
        shown = []
        for page, who in zip(pages, team, strict=True):
            log_in(page, server.url, who.email, who.password)
            shown.append([open_queue(page, running.addresses.raters[who.email])])
        for _ in range(3):
            for page, seen, key in zip(pages, shown, "14", strict=True):
                press_grade(page, key)
                seen.append(submit(page))
        assert sorted(filter(None, shown[0] + shown[1])) == sorted([*singles, double, double])

        pages[0].locator(".lsf-breadcrumbs__item a").last.click()
        with pages[0].expect_response(lambda r: re.search(r"/api/tasks/\d+", r.url)) as opened:
            pages[0].get_by_text(double).click()
        assert team[1].email not in opened.value.text()
        assert len(opened.value.json()["annotations"]) == 1
    # No sync was asked for: `up` does a last one.
    votes = Labels(project).votes[double]
    assert [votes[who.email].label for who in team] == ["healthy", "severe"]
    assert (workbench.status(project).spent, Labels(project).disputed) == (6, [double])


def test_only_a_seniors_decision_settles_a_dispute(project, server):
    project = configure(project, raters={"double": 1.0})
    workbench.sync(project, server.url, server.token)
    ana, ben = join(project, "ana", "ben")
    (photo,) = workbench.pick(project, 1, "random").photos
    workbench.sync(project)
    for who, grade in ((ana, "healthy"), (ben, "severe")):
        rater = acting_as(server, who, who.page)
        rater.answer(rater.tasks()[0], grade)
    page = workbench.sync(project).review_page

    def review(who, *grade, **fields):
        rater = acting_as(server, who, page)
        task = rater.call("GET", f"/api/projects/{rater.project}/next")
        assert "raters differ: healthy and severe" in task["data"]["note"]
        rater.answer(task, *grade, **fields)
        return workbench.sync(project)

    # No senior is named yet, and Ana is a party to it.
    synced = review(ana, "severe")
    assert (synced.reviews, Labels(project).disputed) == (1, [photo.id])
    assert "--senior" in synced.notes[0]
    (cai,), (dee,) = join(project, "cai"), join(project, "dee", senior=True)
    assert review(cai, "healthy").reviews == 1
    assert review(dee, was_cancelled=True).reviews == 1
    assert review(dee, "mild").reviews == 0
    labels = Labels(project)
    assert (labels.of, labels.disputed, labels.spent) == ({photo.id: 1}, [], 3)
    assert {one.rater for one in labels.log if one.origin == Origin.REVIEW} == {dee.email}
    assert all(check.passed for check in workbench.doctor(project))
    assert "refused the token" in workbench.doctor(project, token="wrong")[-1].finding


def test_photos_follow_the_team_as_it_changes_and_no_answer_is_left_behind(project, server):
    project = configure(project, raters={"double": 0})
    workbench.pick(project, 15, "random")
    lead = Rater(server, workbench.sync(project, server.url, server.token).page)
    old = lead.answer(lead.tasks()[0], "mild")
    team = join(project, "ana", "ben")
    ana, ben = (acting_as(server, who, who.page) for who in team)
    synced = workbench.sync(project)
    assert (synced.pulled, synced.pushed, synced.waiting) == (1, 0, 14)
    assert (len(photos_of(ana)), len(photos_of(ben))) == (7, 7)
    assert len(photos_of(lead)) == IN_VIEW  # The lead has just been grading, and may still be.

    for task in ana.tasks():
        ana.answer(task, "severe")
    ana.call("PATCH", f"/api/annotations/{old['id']}/", json={"result": ana.result("healthy")})
    workbench.sync(project)
    assert (len(photos_of(ana)), len(photos_of(ben))) == (3, 4)
    votes = Labels(project).votes[lead.tasks()[0]["data"]["photo"]]
    assert {who: vote.label for who, vote in votes.items()} == {
        server.username: "mild",
        team[0].email: "healthy",
    }

    skipped = ben.tasks()[0]
    ben.answer(skipped, was_cancelled=True)
    workbench.sync(project)
    assert skipped["data"]["photo"] in photos_of(ana)
    ben.answer(ben.tasks()[1], "moderate")
    workbench.raters(project, [team[1].email], remove=True)
    synced = workbench.sync(project)
    assert (synced.pulled, synced.waiting) == (1, 5)
    assert {row["photo_id"] for row in waiting(project, Labels(project))} <= set(photos_of(lead))


def test_deleted_projects_are_made_again_with_photos_that_load(project, server):
    workbench.pick(project, 4, "random")
    lead = Rater(server, workbench.sync(project, server.url, server.token).page)
    ana, ben = (Rater(server, who.page) for who in join(project, "ana", "ben"))
    workbench.sync(project)
    for gone in (lead, ana):
        lead.call("DELETE", f"/api/projects/{gone.project}/")
    synced = workbench.sync(project)
    tasks = [task for page in synced.pages.values() for task in Rater(server, page).tasks()]
    assert (synced.waiting, len(tasks), len(ben.tasks())) == (4, 4, 2)
    assert all(lead.http.get(task["data"]["image"]).is_success for task in tasks)


def test_a_task_that_is_answered_while_it_is_moved_is_spared(project, server):
    workbench.pick(project, 3, "random")
    rater = Rater(server, workbench.sync(project, server.url, server.token).page)
    with connected(project, stored(project, "current")) as studio:
        queue = Queues(studio, []).shared
        tasks, _ = queue.recent_tasks()
        rater.answer(rater.tasks()[0], "mild")
        queue.delete_unanswered(tasks[:2])
    assert [task["id"] for task in rater.tasks()] == [tasks[0].id, tasks[2].id]


def test_a_sync_lists_only_what_waits_or_has_changed(project, server, monkeypatch):
    monkeypatch.setattr(queues, "SLACK", timedelta(seconds=-5))
    workbench.pick(project, 6, "random")
    rater = Rater(server, workbench.sync(project, server.url, server.token).page)
    first, *_ = [rater.answer(task, "mild") for task in rater.tasks()[:4]]
    workbench.sync(project)
    listed, validate = [], Task.model_validate
    monkeypatch.setattr(Task, "model_validate", lambda one: listed.append(one) or validate(one))
    assert (workbench.sync(project).pulled, len(listed)) == (0, 2)
    rater.call("PATCH", f"/api/annotations/{first['id']}/", json={"result": rater.result("severe")})
    assert (workbench.sync(project).pulled, len(listed)) == (1, 5)


def test_a_queue_that_0_2_0_made_keeps_its_answers_and_its_keys(project, server):
    first, second = (photo.id for photo in all_photos(project)[:2])
    grades = zip([*project.scale.classes, "cannot grade"], "12340", strict=True)
    choices = "".join(f'<Choice hotkey="{key}" value="{name}"/>' for name, key in grades)
    rater = Rater(server, "/projects/0/")
    old = {
        "title": "Grading project",
        "description": f"Severity Workbench {project.recall('name')}, grading",
        "label_config": '<View><Image name="image" value="$image"/>'
        f'<Choices name="grade" toName="image">{choices}</Choices></View>',
    }
    rater.project = rater.call("POST", "/api/projects", json=old)["id"]
    tasks = [{"image": "/data/upload/1/a.jpg", "photo": key} for key in (first, second)]
    rater.call("POST", f"/api/projects/{rater.project}/import", json=tasks)
    reserve(project, [Request(key, "test") for key in (first, second)])
    rater.answer(rater.tasks()[0], "severe")
    project = configure(project, scale={"classes": ["dead", *project.scale.classes], "healthy": ""})
    synced = workbench.sync(project, server.url, server.token)
    assert (synced.pushed, synced.waiting, Labels(project).of) == (0, 1, {first: 4})
    keys = keys_in(rater.call("GET", f"/api/projects/{rater.project}")["label_config"])
    assert (keys["severe"], keys["dead"]) == ("4", "5")


def test_a_wrong_label_goes_back_with_the_models_view(project, server, page, drawn):
    project = configure(
        project, scale={"references": {"Mild": str(drawn.photos / "leaf-0001.jpg")}}
    )
    photos = by_name(project)
    wrong = next(n for n, grade in drawn.truth.items() if grade == "severe" and not photos[n].audit)
    label(project, drawn.truth | {wrong: "healthy"})
    workbench.train(project)
    (suspect,) = workbench.review(project, 1).photos
    assert (suspect.id, suspect.label) == (photos[wrong].id, "healthy")
    assert suspect.suggested != "healthy"
    again = workbench.review(project, 0)
    assert (again.photos, again.waiting, again.note) == ([], [suspect], "")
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


def test_named_raters_tables_and_typed_numbers_count_towards_agreement(project):
    project = configure(project, scale=READY_SCALES["count"].model_dump())
    names = sorted(by_name(project))[:12]
    label(project, {name: 5 * number for number, name in enumerate(names)}, rater="ana")
    label(project, {name: 5 * number + 1 for number, name in enumerate(names)}, rater="ben")
    bands = [[project.scale.number(str(5 * n + more)) for n in range(12)] for more in (0, 1)]
    expected = cohen_kappa_score(*bands, labels=range(8), weights="quadratic")
    agreed = workbench.agreement(project)
    assert (agreed.photos, agreed.kappa.value) == (12, pytest.approx(expected))
    assert [(one.rater, one.grades) for one in agreed.raters] == [("ana", 12), ("ben", 12)]
