"""Labels keep their meaning when classes are renamed, merged or renumbered."""

import pytest

import workbench
from tests.helpers import configure
from workbench.store.answers import Answer, Labels, Origin, record

FROM_0, FROM_1 = list("01234"), list("12345")
RENUMBERED = {"classes": FROM_1, "renamed": dict(zip(FROM_0, FROM_1, strict=True))}


def grade(project, *labels):
    for label in labels:
        key = f"photo {len(Labels(project).log)}"
        project.insert("photos", id=key, orientation=1, sharpness=1, brightness=0.5)
        record(project, [Answer(key, "grade", label, "ana", Origin.GRADING, "", "", "")])


def names(project):
    return [project.scale.classes[number] for number in Labels(project).of.values()]


@pytest.fixture
def graded(tmp_path):
    project = workbench.init(tmp_path, classes=FROM_0)
    grade(project, *FROM_0)
    return project


def test_renumbering_moves_old_labels_and_not_new_ones(graded):
    project = configure(graded, scale=RENUMBERED)
    grade(project, "1", "5")
    assert names(workbench.Project(project.folder)) == [*FROM_1, "1", "5"]
    assert [project.eras.of_era(name, graded.eras.current) for name in FROM_0] == FROM_1
    assert names(configure(project, scale={"renamed": {}})) == [*FROM_1, "1", "5"]


def test_the_renaming_may_follow_the_classes_and_be_mended(graded):
    project = configure(graded, scale={"classes": FROM_1})
    project = configure(project, scale={"renamed": RENUMBERED["renamed"] | {"2": "5"}})
    assert names(configure(project, scale=RENUMBERED)) == FROM_1


def test_renumbering_twice(graded):
    project = configure(graded, scale=RENUMBERED)
    grade(project, "2")
    back = {"classes": FROM_0, "renamed": dict(zip(FROM_1, FROM_0, strict=True))}
    assert names(configure(project, scale=back)) == [*FROM_0, "1"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (RENUMBERED, "12345"),
        ({"renamed": {"1": "2", "2": "1"}}, "02134"),
        ({"classes": list("0234"), "renamed": {"1": "0"}}, "00234"),
    ],
    ids=["renumber", "swap", "merge"],
)
def test_putting_the_settings_back_takes_a_renaming_back(graded, change, expected):
    assert names(configure(graded, scale=change)) == list(expected)
    assert names(configure(graded, scale={"classes": FROM_0, "renamed": {}})) == FROM_0


@pytest.mark.parametrize(
    ("scale", "later", "expected"),
    [
        (RENUMBERED, [], "12345"),
        ({"classes": list("a1234"), "renamed": {"0": "a"}}, ["a", "1"], "a1234a1"),
        ({"classes": list("a01234"), "renamed": {"0": "a"}}, ["a", "0"], "01234a0"),
    ],
    ids=["renumbered", "renamed", "renamed and added again"],
)
def test_a_project_that_was_renamed_before_eras_were_recorded(graded, scale, later, expected):
    project = configure(graded, scale=scale)
    grade(project, *later)
    project.db.execute("DELETE FROM eras")
    assert names(workbench.Project(project.folder)) == list(expected)
