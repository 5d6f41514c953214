"""Cameras, sites and dates, and which of them were last found to be unlike the labelled photos."""

from dataclasses import asdict, dataclass

from workbench.store.photos import Photo, photos_by_id
from workbench.store.project import Project
from workbench.store.seasons import THIS_SEASON
from workbench.support.formatting import counted

EXPRESSIONS = {
    "camera": "camera",
    "site": "site",
    "date": "coalesce(date, date(taken, 'unixepoch'))",
}
ENOUGH_LABELS = 15
"""About as many grades as it takes a model to learn a new phone or light."""


@dataclass(frozen=True)
class Condition:
    column: str
    """camera, site or date."""
    value: str
    photos: int
    labels: int
    """Training labels."""

    @property
    def name(self) -> str:
        return f"{self.column} {self.value}"

    @property
    def sentence(self) -> str:
        return (
            f"The {counted(self.photos, 'photo')} from {self.name} look unlike the labelled ones, "
            f"so the model may grade them badly. The next batches ask for "
            f"{counted(ENOUGH_LABELS - self.labels, 'grade')} there."
        )


def conditions_of(photo: Photo) -> dict[str, str]:
    values = {"camera": photo.camera, "site": photo.site, "date": photo.day}
    return {column: value for column, value in values.items() if value}


def condition_sizes(project: Project) -> dict[tuple[str, str], int]:
    """Photos by column and value."""
    return {
        (column, value): count
        for column, expression in EXPRESSIONS.items()
        for value, count in project.db.execute(
            f"SELECT {expression}, count(*) FROM photos"
            f" WHERE NOT removed AND {THIS_SEASON} GROUP BY 1"
        )
        if value
    }


def photos_from(project: Project, condition: Condition, count: int) -> list[Photo]:
    """A random sample, since ids are hashes."""
    rows = project.db.execute(
        f"SELECT id FROM photos WHERE {EXPRESSIONS[condition.column]} = ? AND NOT removed"
        " ORDER BY id LIMIT ?",
        [condition.value, count],
    )
    return photos_by_id(project, [key for (key,) in rows])


def new_conditions(project: Project) -> list[Condition]:
    """As `add`, `train` or `pick` last found them."""
    return [Condition(**one) for one in project.recall("new conditions") or []]


def set_new_conditions(project: Project, conditions: list[Condition]) -> None:
    project.remember("new conditions", [asdict(one) for one in conditions])
