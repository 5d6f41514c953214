"""Who gets which photo, and what each choice means as the scale changes. No server is needed."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench
from tests.helpers import configure
from workbench.importers.annotations import Annotation, Reader
from workbench.label_studio.dealing import IN_VIEW, Hand, deal
from workbench.store.answers import Origin
from workbench.store.choices import current_choices, grade_named, store_choices


@given(st.integers(1, 4), st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), max_size=30))
def test_however_raters_take_turns_each_photo_is_graded_as_often_as_wanted(raters, turns):
    hands, answered = [[] for _ in range(raters)], [set() for _ in range(raters)]
    wanted = {}
    for who, count in [*turns, *((n % raters, 0) for n in range(150 * raters))]:
        for number in range(len(wanted), len(wanted) + count // 3):
            wanted[str(number)] = 2 if number % 5 == 0 and raters > 1 else 1
        waiting = {key: n for key, n in wanted.items() if not any(key in one for one in answered)}
        dealt = deal([Hand(*both) for both in zip(hands, answered, strict=True)], waiting)
        assert all(
            new[: len(old[:IN_VIEW])] == old[:IN_VIEW]
            for old, new in zip(hands, dealt, strict=True)
        )
        hands = dealt
        if hands[who % raters]:
            answered[who % raters].add(hands[who % raters].pop(0))
    assert Counter(key for one in answered for key in one) == wanted


def test_nothing_waits_on_a_rater_who_is_away():
    wanted = dict.fromkeys("abc", 1)
    assert deal([Hand([]), Hand([*"abc"])], wanted) == [[], [*"abc"]]
    assert deal([Hand([]), Hand([*"abc"], away=True)], wanted) == [[*"abc"], [*"abc"]]


def offered(project, **scale):
    project = configure(project, scale=scale)
    choices = current_choices(project)
    store_choices(project, choices)
    assert current_choices(project) == choices
    return project, {one.name: one for one in choices.all if one.offered}


def test_a_digit_keeps_its_key_when_a_class_is_added(tmp_path):
    project, _ = offered(workbench.init(tmp_path, classes=[*"01234"]))
    _, choices = offered(project, classes=[*"01234", "dead"])
    assert "".join(one.key for one in choices.values()) == "01234qx"


def test_a_removed_grades_key_goes_to_no_other(tmp_path):
    project, _ = offered(workbench.init(tmp_path, classes=["a", "b", "c"]))
    _, choices = offered(project, classes=["d", "a", "c"])
    assert "".join(one.key for one in choices.values()) == "4130"


def test_an_answer_from_before_a_renumbering_keeps_its_meaning(tmp_path):
    project, before = offered(workbench.init(tmp_path, classes=[*"012"]))
    renamed = {"0": "1", "1": "2", "2": "3"}
    project, after = offered(project, classes=[*"123"], renamed=renamed)
    assert [grade_named(project, before[name].text) for name in "012"] == [*"123"]
    assert [grade_named(project, after[name].text) for name in "123"] == [*"123"]
    assert [after[name].key for name in "123"] == [*"123"]


@pytest.mark.parametrize(
    ("scale", "typed", "reading"),
    [
        ("horsfall-barratt", "7", ("grade", "7%")),
        ("percent", " 12,5 % ", ("grade", "12.5%")),
        ("percent", "101", ("invalid", "101")),
        ("count", "0", ("grade", "0")),
        ("count", "2.5", ("invalid", "2.5")),
        ("count", "many", ("invalid", "many")),
    ],
)
def test_typed_numbers_are_read_and_odd_points_left_out(tmp_path, scale, typed, reading):
    project = workbench.init(tmp_path, scale=scale)
    points = [{"x": 50, "y": 25}, {"x": 140, "y": 5}, {"x": "left", "y": 1}, {"x": 3}, None]
    result = [{"type": "keypointlabels", "value": point} for point in points]
    result.append({"from_name": "number", "type": "textarea", "value": {"text": [typed]}})
    reader = Reader(project.scale, current_choices(project), Origin.GRADING, "", {})
    answer = reader.answer("photo", Annotation(result=result))
    assert (answer.kind, answer.label, answer.marks) == (*reading, ((0.5, 0.25),))
