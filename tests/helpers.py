import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import pytest
import tomlkit
from streamlit.testing.v1 import AppTest

import workbench
from active_learning.heads.interface import HeadOptions
from active_learning.patches import Layer, Patches
from active_learning.space import Space
from active_learning.strategies import Pool
from workbench.commands.demo.leaves import CLASSES
from workbench.store.photos import all_photos

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("WORKBENCH_DATA", ROOT.parent / "shared" / "data"))
COMMAND = [sys.executable, "-m", "workbench"]
TWO_PROCESSES = [
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]
SMALL_BACKBONE = "mobilenetv3_small_100.lamb_in1k"
NONE = np.array([], int)


def needs(found, what):
    """Programs may be missing on a laptop, but not in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def real(name):
    if not (DATA / name).is_dir():
        pytest.skip(f"the real photos are not in {DATA}; set WORKBENCH_DATA")
    return DATA / name


def configure(project, **sections):
    path = project.folder / "workbench.toml"
    document = tomlkit.parse(path.read_text()).unwrap()
    for name, values in sections.items():
        document[name] = document[name] | values if isinstance(values, dict) else values
    path.write_text(tomlkit.dumps(document))
    return workbench.Project(project.folder)


def small_project(folder, classes=CLASSES, size=96, **options):
    project = workbench.init(folder, classes=classes, size=size, **options)
    return configure(project, features={"backbones": [{"name": SMALL_BACKBONE}]})


def cli(project, *arguments):
    done = subprocess.run(
        [*COMMAND, "-C", project.folder, *map(str, arguments), "--json"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def by_name(project):
    return {Path(path).name: photo for photo in all_photos(project) for path in photo.paths}


def label(project, given, **options):
    path = project.folder / "given.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("file", "label"), *given.items()])
    return workbench.import_labels(project, path, **options)


def grade_a_batch(project, truth, count=30):
    batch = workbench.pick(project, count).photos
    label(project, {photo.path: truth[Path(photo.path).name] for photo in batch})
    return batch


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return result


class Rater:
    """Acts on Label Studio as a person would, without any of the product's code."""

    def __init__(self, server, page, token=None):
        headers = {"Authorization": f"Token {token or server.token}"}
        self.http = httpx.Client(base_url=server.url, headers=headers, timeout=60, trust_env=False)
        self.project = int(page.split("/projects/")[1].split("/")[0])

    def call(self, method, path, **options):
        reply = self.http.request(method, path, **options).raise_for_status()
        return reply.json() if reply.content else None

    def tasks(self):
        query = {"project": self.project, "fields": "all", "page_size": 1000}
        return self.call("GET", "/api/tasks", params=query)["tasks"]

    @staticmethod
    def result(*choices, spots=(), number=None):
        """`spots` are shares of the photo, and `number` is typed on a numeric scale."""
        parts = [("grade", "choices", {"choices": list(choices)})] if number is None else []
        if number is not None:
            parts.append(("number", "textarea", {"text": [str(number)]}))
        parts += [("spots", "keypoint", {"x": 100 * x, "y": 100 * y, "width": 1}) for x, y in spots]
        return [
            {"from_name": name, "to_name": "image", "type": kind, "value": value}
            for name, kind, value in parts
        ]

    def answer(self, task, *choices, spots=(), number=None, **fields):
        result = self.result(*choices, spots=spots, number=number)
        body = {"result": result, "lead_time": 4.0, **fields}
        return self.call("POST", f"/api/tasks/{task['id']}/annotations/", json=body)


def log_in(page, url, username, password):
    page.goto(f"{url}/user/login/")
    page.fill("#email", username)
    page.fill("#password", password)
    page.press("#password", "Enter")
    page.wait_for_url(lambda address: "login" not in address)


def open_queue(page, address):
    """Returns the id of the photo that is shown."""
    with page.expect_response(is_next_task) as reply:
        page.goto(address)
    return shown_photo(page, reply.value)


def is_next_task(response):
    return "id=next_task" in response.url


def shown_photo(page, next_task):
    """The photo's id once it is on the screen, or None if the queue is empty."""
    if not next_task.ok:
        return None
    task = next_task.json()
    page.wait_for_function(
        """id => document.querySelector('.lsf-current-task__task-id')?.textContent.startsWith(id)
            && document.querySelector('.konvajs-content canvas')?.width > 1""",
        arg=str(task["id"]),
    )
    return task["data"]["photo"]


def tap_photo(page, x, y, touch=False):
    """At shares of the shown photo, from its top left."""
    box = page.locator("img[alt=image]").bounding_box()
    window = page.locator(".wb-photo .lsf-image").bounding_box()
    scale = min(window["width"] / box["width"], window["height"] / box["height"])
    spot = (window["x"] + x * box["width"] * scale, window["y"] + y * box["height"] * scale)
    (page.touchscreen.tap if touch else page.mouse.click)(*spot)
    page.wait_for_timeout(400)  # Two taps in quick succession are a double click.


def submit(page, touch=False):
    """Returns the id of the next photo, or None if there is none."""
    with page.expect_response(is_next_task) as reply:
        if touch:
            page.get_by_label("Submit current annotation").tap()
        else:
            page.keyboard.press("Control+Enter")
    return shown_photo(page, reply.value)


def press_grade(page, key):
    page.keyboard.press(key)
    page.wait_for_selector("input[type=radio]:checked")


def grade_by_hotkey(page, address, choose, spots=lambda photo_id: ()):
    """`choose` maps the shown photo's id to a key, and `spots` to taps. Returns that id."""
    photo_id = open_queue(page, address)
    for x, y in spots(photo_id):
        tap_photo(page, x, y)
    press_grade(page, choose(photo_id))
    submit(page)
    return photo_id


def graded_blobs(count=300, classes=4, seed=0, noise=0.3):
    """Two blocks of features, of which only the first carries the grade."""
    rng = np.random.default_rng(seed)
    severity = rng.gamma(2, 0.6, count)
    labels = np.minimum(severity.astype(int), classes - 1)
    signal = np.outer(severity, rng.normal(size=12)) + noise * rng.normal(size=(count, 12))
    return np.hstack([signal, rng.normal(size=(count, 20))]).astype(np.float32), labels


def make_pool(features, labels, labelled=NONE, classes=4, ordered=True, **changes):
    count, labelled = len(features), np.asarray(labelled, int)
    cells = features[:, None, None] + np.random.default_rng(0).normal(size=(count, 2, 3, 32))
    space = Space(features, [12, 20], token=0)
    fields = {
        "groups": np.arange(count),
        "twins": np.arange(count),
        "poor": np.zeros(count, bool),
        "waiting": NONE,
        "excluded": NONE,
        "patches": Patches(lambda rows: [[Layer.of(cells[row])] for row in rows], count),
    }
    names = tuple(f"grade {n}" for n in range(classes))
    options = HeadOptions(classes, ordered)
    return Pool(
        space, options, names, labelled=labelled, labels=labels[labelled], **fields | changes
    )


WITHOUT_US = """
import runpy, sys
sys.modules.update(dict.fromkeys(['torch', 'workbench', 'exporters', 'scipy']))
sys.argv.pop(0)
sys.path.insert(0, sys.argv[0].rsplit('/', 1)[0])
runpy.run_path(sys.argv[0])
"""


def on_device(script, *arguments):
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_US, script, *arguments], capture_output=True, text=True
    )


def render(project, monkeypatch, title):
    monkeypatch.setenv("WORKBENCH_PROJECT", str(project.folder))
    script = f"from workbench.dashboard import app\napp._render({title!r}, app.PAGES[{title!r}])"
    return AppTest.from_string(script, default_timeout=60).run()
