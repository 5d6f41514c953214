"""Against a real Label Studio server and a real browser."""

import io
import json
import shutil
import signal
import socket
import subprocess

import httpx
import numpy as np
import pytest
from PIL import ExifTags, Image

import workbench
from tests.helpers import (
    COMMAND,
    Rater,
    by_name,
    cli,
    configure,
    eventually,
    grade_by_hotkey,
    log_in,
    real,
    rows,
    small_project,
)
from workbench.label_studio.queues import Queue
from workbench.label_studio.server import SECRET_FILES
from workbench.store.answers import Labels


def connect(project, server, count):
    workbench.pick(project, count)
    return Rater(server, workbench.sync(project, server.url, server.token).page)


@pytest.mark.slow
def test_three_rounds_on_coffee_end_in_a_model_for_unseen_photos(server, page, tmp_path):
    data, project = real("coffee"), server.project
    truth = {row["file"]: row["label"] for row in rows(data / "labels.csv")}
    names = np.random.default_rng(0).permutation(sorted(truth))
    cli(project, "add", *(data / "photos" / name for name in names[:160]))
    known = {photo.id: truth[name] for name, photo in by_name(project).items()}
    rater = Rater(server, server.printed["studio"])
    log_in(page, server.url, server.printed["username"], server.printed["password"])
    for _ in range(3):
        workbench.pick(project, 30)
        assert workbench.sync(project).pushed == 30
        pressed = grade_by_hotkey(
            page, server.printed["studio"], lambda key: str(project.scale.number(known[key]) + 1)
        )
        for task in rater.tasks():
            if not task["annotations"]:
                rater.answer(task, known[task["data"]["photo"]])
        assert cli(project, "sync")["pulled"] == 30
        assert project.scale.classes[Labels(project).of[pressed]] == known[pressed]
        workbench.train(project)
    assert cli(project, "evaluate")["photos"] == 18

    workbench.export(project, out=tmp_path / "bundle")
    unseen = [data / "photos" / name for name in names[220:280]]
    script = [
        COMMAND[0],
        tmp_path / "bundle" / "predict.py",
        *unseen,
        "--out",
        tmp_path / "out.csv",
    ]
    subprocess.run(script, check=True)
    right = [
        row["label"] == truth[row["file"].rsplit("/")[-1]] for row in rows(tmp_path / "out.csv")
    ]
    assert np.mean(right) > 0.62  # Always naming the commonest grade gives 0.55.

    page.goto(server.printed["dashboard"])
    page.get_by_text("On 18 audit photos").first.wait_for()
    with page.expect_download() as download:
        page.get_by_text("Download as CSV").first.click()
    assert [row["Grades given"] for row in rows(download.value.path())] == ["30", "60", "90"]


def test_the_managed_server_is_private(server):
    for name in ("secrets.json", "label-studio", *(f"label-studio/{n}" for n in SECRET_FILES)):
        assert (server.project.folder / name).stat().st_mode & 0o077 == 0
    assert httpx.get(f"{server.url}/api/projects").status_code == 401
    for address in (server.url, server.printed["dashboard"]):
        with pytest.raises(ConnectionRefusedError):  # Loopback too, but not the bound address.
            socket.create_connection(("127.0.0.2", httpx.URL(address).port))
    logs = "".join(path.read_text() for path in (server.project.folder / "logs").iterdir())
    assert server.token not in logs
    assert server.password not in logs


def test_a_sync_that_dies_after_the_import_doubles_nothing(project, server, monkeypatch):
    create = Queue.create_tasks

    def create_then_fail(self, images):
        create(self, images)
        raise httpx.ReadTimeout("")

    workbench.pick(project, 25)
    with monkeypatch.context() as patch:
        patch.setattr(Queue, "create_tasks", create_then_fail)
        with pytest.raises(workbench.WorkbenchError, match="Nothing is lost"):
            workbench.sync(project, server.url, server.token)
    second, third = workbench.sync(project), workbench.sync(project)
    assert (second.pushed, third.pushed, third.page) == (5, 0, second.page)
    assert len(Rater(server, third.page).tasks()) == 25


def test_each_thing_a_rater_can_do_has_its_outcome(project, server):
    rater = connect(project, server, 9)
    tasks = rater.tasks()
    ids = [task["data"]["photo"] for task in tasks]
    edited, withdrawn, _ = (rater.answer(task, "mild") for task in tasks[:3])
    rater.answer(tasks[3], was_cancelled=True)
    rater.answer(tasks[4], "cannot grade")
    rater.answer(tasks[5], "purple")
    rater.answer(tasks[6], "mild", "severe")
    assert "No single known grade is named in 2 answers" in workbench.sync(project).notes[0]
    assert Labels(project).of == dict.fromkeys(ids[:3], 1)

    rater.call(
        "PATCH", f"/api/annotations/{edited['id']}/", json={"result": rater.result("severe")}
    )
    rater.call("DELETE", f"/api/annotations/{withdrawn['id']}/")
    for task in (tasks[2], tasks[8]):
        rater.call("DELETE", f"/api/tasks/{task['id']}/")
    synced = workbench.sync(project)
    assert (synced.pulled, synced.pushed, synced.waiting) == (2, 0, 2)
    assert Labels(project).of == {ids[0]: 3, ids[2]: 1}
    assert Labels(project).ungradable == {ids[4]}
    assert workbench.sync(project).pulled == 0

    (new,) = workbench.pick(project, 1).photos  # Its task may be given the deleted task's id.
    workbench.sync(project)
    rater.answer(rater.tasks()[-1], "healthy")
    workbench.sync(project)
    rater.call("DELETE", f"/api/projects/{rater.project}/")
    assert workbench.sync(project).pushed == 2
    assert Labels(project).of == {ids[0]: 3, ids[2]: 1, new.id: 0}
    assert Labels(project).log[0].rater == server.username


def test_raters_get_a_sharp_upright_jpeg_without_gps(server, tmp_path):
    picture = Image.effect_noise((4000, 3000), 40).convert("RGB")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    picture.save(tmp_path / "severe.jpg", exif=exif)
    project = small_project(tmp_path / "project", audit=0)
    workbench.add(project, [tmp_path / "severe.jpg"])
    rater = connect(project, server, 1)
    (task,) = rater.tasks()
    served = Image.open(io.BytesIO(rater.http.get(task["data"]["image"]).content))
    assert (served.format, served.size, dict(served.getexif())) == ("JPEG", (2304, 3072), {})
    assert "severe" not in json.dumps(task["data"])


def test_a_personal_token_works_and_odd_class_names_stay_text(project, server, page):
    odd = ["<b>none</b>", '$image & "more"', "=1+1"]
    project = configure(
        project, scale={"classes": odd, "healthy": "", "descriptions": {odd[0]: "<i>$x</i>"}}
    )
    token = Rater(server, server.printed["studio"]).call("POST", "/api/token/")["token"]
    workbench.pick(project, 2)
    address = workbench.sync(project, server.url + "/", token).page
    log_in(page, server.url, server.username, server.password)
    pressed = grade_by_hotkey(page, address, lambda _: "2")
    page.get_by_text("<b>none</b>: <i>").wait_for()
    workbench.sync(project)
    assert Labels(project).of == {pressed: 1}


def test_a_wrong_token_is_named_and_a_stored_one_goes_nowhere_else(project, server):
    with pytest.raises(workbench.WorkbenchError, match="refused the token"):
        workbench.sync(project, server.url, "wrong")
    workbench.sync(project, server.url, server.token)
    with pytest.raises(workbench.WorkbenchError, match="Give the --token"):
        workbench.sync(project, "http://127.0.0.1:9")


def test_up_turns_the_loop_by_itself(project, server, drawn):
    delivered = project.folder / "delivered.json"
    jobs = {
        "queue": 20,
        "poll_seconds": 1,
        "after_promotion": [shutil.which("cp"), "{bundle}/manifest.json", str(delivered)],
    }
    project = configure(project, jobs=jobs)
    known = {photo.id: drawn.truth[name] for name, photo in by_name(project).items()}
    command = [
        *COMMAND,
        "-C",
        project.folder,
        "up",
        "--url",
        server.url,
        "--token",
        server.token,
        "--json",
        "--no-dashboard",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            rater = Rater(server, json.loads(process.stdout.readline())["studio"])
            for task in eventually(rater.tasks):
                rater.answer(task, known[task["data"]["photo"]])
            eventually(lambda: len(rater.tasks()) >= 30 and delivered.exists())
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert "Promoted: it is the first model" in workbench.versions(project)[0].verdict
    assert (project.folder / "exports" / "current" / "model.onnx").exists()
    assert not any(one.failed for one in workbench.passes(project))
