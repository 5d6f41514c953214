"""The rater's screen, in a real browser: marks, numbers, small screens and a changing scale."""

import json

import pytest
from PIL import ExifTags, Image

import workbench
from tests.helpers import (
    Rater,
    configure,
    log_in,
    open_queue,
    press_grade,
    small_project,
    submit,
    tap_photo,
)
from workbench.label_studio.view import ASK_FOR_MARKS, STALE
from workbench.store.answers import Labels
from workbench.store.photos import all_photos
from workbench.store.queue import Request, reserve
from workbench.store.scales import READY_SCALES
from workbench.store.splits import in_audit, trainable


def ask(project, server, photos, marked=()):
    reserve(project, [Request(photo.id, "test", mark=photo in marked) for photo in photos])
    return workbench.sync(project, server.url, server.token).page


def near(*spots):
    return [pytest.approx(spot, abs=0.02) for spot in spots]


def test_taps_become_marks_only_on_the_photos_that_ask_for_them(project, server, page, tmp_path):
    first, plain, second = trainable(all_photos(project))[:3]
    audit = in_audit(all_photos(project))[0]
    address = ask(project, server, [first, plain, audit, second], marked=[first, audit, second])
    log_in(page, server.url, server.username, server.password)
    shown, asked = open_queue(page, address), []
    for key in "2341":
        asked.append((shown, page.get_by_text(ASK_FOR_MARKS).is_visible()))
        if shown != second.id:
            tap_photo(page, 0.2, 0.7)
            tap_photo(page, 0.6, 0.3)
        if shown == first.id:
            tap_photo(page, 0.8, 0.8)
            page.keyboard.press("Control+z")
        press_grade(page, key)
        shown = submit(page)
    assert asked == [(first.id, True), (plain.id, False), (audit.id, False), (second.id, True)]
    untouched = workbench.restore(workbench.backup(project, tmp_path / "b.zip"), tmp_path / "copy")
    workbench.sync(project)
    assert Labels(project).of == {first.id: 1, plain.id: 2, audit.id: 3, second.id: 0}
    assert Labels(project).marks == {first.id: near((0.2, 0.7), (0.6, 0.3))}

    rater = Rater(server, address)
    exported = rater.call("GET", f"/api/projects/{rater.project}/export?exportType=JSON")
    (tmp_path / "export.json").write_text(json.dumps(exported))
    workbench.import_labels(untouched, tmp_path / "export.json")
    assert Labels(untouched).marks == Labels(project).marks

    (answer,) = rater.tasks()[0]["annotations"]
    moved = {"result": rater.result("mild", spots=[(0.9, 0.1)])}
    rater.call("PATCH", f"/api/annotations/{answer['id']}/", json=moved)
    assert workbench.sync(project).pulled == 1
    logged = [len(one.marks) for one in Labels(project).log if one.photo_id == first.id]
    assert (Labels(project).marks, logged) == ({first.id: [(0.9, 0.1)]}, [2, 1])


def test_raters_type_a_number_or_press_a_band(project, server, page):
    project = configure(project, scale=READY_SCALES["percent"].model_dump())
    typed, pressed, both = photos = all_photos(project)[:3]
    log_in(page, server.url, server.username, server.password)
    open_queue(page, ask(project, server, photos))
    field = page.get_by_placeholder("Type a percentage")
    field.press_sequentially("0,05\n")
    submit(page)
    page.keyboard.press("2")  # Typed outside the field, it must press no band.
    assert not page.locator("input[type=radio]:checked").count()
    press_grade(page, "r")
    submit(page)
    press_grade(page, "r")
    field.press_sequentially("60\n")
    submit(page)
    assert "No single known grade is named in 1 answer" in workbench.sync(project).notes[0]
    labels = Labels(project)
    assert [labels.value(one.id) for one in (typed, pressed, both)] == [0.05, 7.5, None]


@pytest.mark.parametrize(("width", "height"), [(390, 760), (1080, 810)], ids=["phone", "tablet"])
def test_a_finger_zooms_pans_marks_and_grades(browser, server, tmp_path, width, height):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.radial_gradient("L").resize((2000, 1500)).save(tmp_path / "turned.jpg", exif=exif)
    project = small_project(tmp_path / "project", audit=0)
    workbench.add(project, [tmp_path / "turned.jpg"])
    photos, screen = all_photos(project), {"width": width, "height": height}
    with browser.new_context(viewport=screen, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        log_in(page, server.url, server.username, server.password)
        open_queue(page, ask(project, server, photos, marked=photos))
        right, bottom = page.evaluate("[innerWidth, innerHeight]")
        assert page.evaluate("visualViewport.scale") > 0.85  # It shrinks to fit a wide page.
        for control in (page.get_by_label("Submit current annotation"), page.get_by_text("severe")):
            box = control.bounding_box()
            assert box["x"] + box["width"] <= right and box["y"] + box["height"] <= bottom
        small = page.locator(".wb-photo .lsf-image").bounding_box()
        assert small["height"] > 0.6 * bottom

        page.get_by_text("Zoom", exact=True).tap()
        larger = f"document.querySelector('.lsf-image').offsetHeight > {2 * small['height']}"
        page.wait_for_function(larger)
        swipe(page, x=300, y=400, by=-200)
        page.wait_for_function("document.querySelector('.wb-window').scrollTop > 100")
        page.wait_for_timeout(500)
        tap_photo(page, 0.4, 0.4, touch=True)
        page.get_by_text("severe").tap()
        submit(page, touch=True)
    workbench.sync(project)
    assert Labels(project).of == {photos[0].id: 3}
    assert Labels(project).marks == {photos[0].id: near((0.4, 0.4))}


def swipe(page, x, y, by):
    """A finger drags diagonally, and rests before it lifts."""
    session = page.context.new_cdp_session(page)
    for step in [*range(11), 10, 10]:
        point = {"x": x + by * step / 10, "y": y + by * step / 10}
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        page.wait_for_timeout(40)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_a_changed_scale_keeps_keys_and_answers_and_stops_an_open_tab(project, server, page):
    first, second, third = photos = all_photos(project)[:3]
    address = ask(project, server, photos)
    log_in(page, server.url, server.username, server.password)
    open_queue(page, address)
    press_grade(page, "4")
    submit(page)
    classes = ["healthy", "trace", "mild", "moderate", "heavy"]
    project = configure(project, scale={"classes": classes, "renamed": {"severe": "heavy"}})
    workbench.sync(project)
    press_grade(page, "4")
    page.keyboard.press("Control+Enter")
    page.get_by_text(STALE).wait_for()
    assert not page.get_by_text("moderate").is_visible()

    assert open_queue(page, address) == third.id
    assert not page.get_by_text("given as").is_visible()
    press_grade(page, "3")
    submit(page)
    workbench.sync(project)
    given = {key: classes[label] for key, label in Labels(project).of.items()}
    assert given == {first.id: "heavy", second.id: "heavy", third.id: "moderate"}
    task = Rater(server, address).tasks()[0]
    page.goto(address.replace("labeling=1", f"task={task['id']}"))
    page.locator("label:has(:checked)", has_text="heavy (given as severe)").wait_for()
