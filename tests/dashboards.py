"""What the tests of the dashboard and the report share."""

from workbench.store.answers import Answer, Labels, Origin, record
from workbench.store.queue import waiting
from workbench.support.files import now

MARKUP = "<img src=x onerror=alert(1)>**b**"
SITES = [f"The long meadow behind the experimental station, block {n}" for n in (1, 2)]


def a_grade_arrives(project):
    photo_id = waiting(project, Labels(project))[0]["photo_id"]
    answer = Answer(photo_id, "grade", "mild", "ana", Origin.GRADING, "test", "ana", now(), 4.0)
    record(project, [answer])
