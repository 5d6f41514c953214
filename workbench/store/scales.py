"""Grading scales: the classes, their order, and what raters are told about them."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from workbench.support.errors import WorkbenchError

CANNOT_GRADE = "cannot grade"
HEALTHY_NAMES = ("healthy", "normal", "none")
MAX_CLASSES = 200
ClassName = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$"
    ),
]


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without the differences that people do not mean: case, spacing, underscores."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Scale(Section):
    classes: list[ClassName] = Field(min_length=2, max_length=MAX_CLASSES)
    ordered: bool = True
    healthy: str = ""
    size: int = Field(default=320, ge=64, le=2048)
    grades: dict[ClassName, str] = Field(default={}, max_length=MAX_CLASSES)
    descriptions: dict[str, str] = {}
    references: dict[str, str] = {}
    renamed: dict[str, str] = {}

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for names in (self.classes, list(self.grades)):
            if len({plain(name) for name in [*names, CANNOT_GRADE]}) <= len(names):
                raise ValueError(
                    f"names must differ from each other and from {CANNOT_GRADE!r}; got {names}"
                )
        if self.grades and set(map(plain, self.grades.values())) != set(map(plain, self.classes)):
            raise ValueError(f"grades must map to all of {', '.join(self.classes)}, and no other")
        used = [self.healthy, *self.renamed.values(), *self.descriptions, *self.references]
        for name in filter(None, used):
            if self.spelling(name) is None:
                raise ValueError(f"{name!r} must be one of {', '.join(self.names)}")
        return self

    @property
    def choices(self) -> list[str]:
        """What raters choose from."""
        return list(self.grades) or self.classes

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.grades, *self.classes]))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        today = {plain(name): name for name in reversed(self.names)}
        former = {plain(old): today.get(plain(new), "") for old, new in self.renamed.items()}
        return former | today

    def spelling(self, name: str) -> str | None:
        """Today's grade or class for a name, as typed or from before a renaming."""
        return self._spellings.get(plain(name)) or None

    def number(self, name: str) -> int | None:
        """The class that a grade or class counts as."""
        if (known := self.spelling(name)) is None:
            return None
        return [*map(plain, self.classes)].index(plain(self.grades.get(known, known)))

    @property
    def can_miss(self) -> bool:
        """Whether some errors count as a missed infestation."""
        return bool(self.healthy) or self.ordered

    @property
    def healthy_number(self) -> int | None:
        return self.number(self.healthy) if self.healthy else None


def _ready(
    descriptions: dict[str, str], size: int, ordered: bool = True, actions: Sequence[str] = ()
) -> Scale:
    classes = list(dict.fromkeys(actions or descriptions))
    return Scale(
        classes=classes,
        ordered=ordered,
        healthy=classes[0],
        size=size,
        grades=dict(zip(descriptions, actions, strict=False)),
        descriptions=descriptions,
    )


READY_SCALES = {
    "tea-red-spider-mite": _ready(
        {
            "healthy": "No mite damage.",
            "mild": "Up to 15% of the leaf damaged: faint silvery speckling.",
            "moderate": "15 to 30% damaged: browning margins, early curling.",
            "severe": "Over 30% damaged: reddish brown, with webbing.",
        },
        size=384,
    ),
    "strawberry-chilli-thrips": _ready(
        {
            "0": "No bronzing on the youngest open leaf.",
            "1": "Up to 10% of it bronzed. Leaves lie flat and the fruit is clean.",
            "2": "10 to 30% bronzed. Young leaves begin to curl.",
            "3": "31 to 60% bronzed. Curled leaves show across the canopy.",
            "4": "Over 60% bronzed. The canopy is curled, and fruit is bronzed or cracked.",
        },
        size=480,
        actions=["healthy", "healthy", "moderate", "moderate", "severe"],
    ),
    "strawberry-pests": _ready(
        {
            "normal": "No symptoms.",
            "Fusarium wilt": "Wilting, yellowing or stunted leaves.",
            "cotton aphid": "Aphid colonies, cast skins or honeydew.",
            "powdery mildew": "White powdery patches; leaf edges curl upwards.",
            "mite": "Fine pale stippling, or webbing.",
        },
        size=480,
        ordered=False,
    ),
}


def ready_scale(name: str) -> Scale:
    if name not in READY_SCALES:
        raise WorkbenchError(f"The scale must be one of {', '.join(READY_SCALES)}; got {name!r}.")
    return READY_SCALES[name]
