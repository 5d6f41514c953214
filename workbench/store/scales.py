"""Grading scales: the classes, their order, and what raters are told about them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from workbench.store.scale_kinds import Nominal, Numeric, Ordinal, Unit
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
Amount = Annotated[float, Field(ge=0, le=1e9)]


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
    unit: Unit = "percent"
    bounds: list[Amount] = []
    midpoints: list[Amount] = []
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

    @model_validator(mode="after")
    def _numbers_agree(self) -> Self:
        for name, values in (("bounds", self.bounds), ("midpoints", self.midpoints)):
            if not values:
                continue
            if len(values) != len(self.classes) or any(a >= b for a, b in pairwise(values)):
                raise ValueError(f"{name} must rise, with one number for each class; got {values}")
            if not self.ordered or (self.unit == "percent" and values[-1] > 100):
                raise ValueError(f"{name} need ordered classes, and percentages end at 100")
        if self.numeric:
            bands = [self.numeric.band(midpoint) for midpoint in self.numeric.midpoints]
            if bands != list(range(len(bands))):
                raise ValueError(
                    f"each midpoint must lie in its class; got {list(self.numeric.midpoints)} for "
                    f"classes that end at {list(self.numeric.bounds)}"
                )
        return self

    @cached_property
    def kind(self) -> Nominal:
        if not (self.bounds or self.midpoints):
            return Ordinal() if self.ordered else Nominal()
        bounds, midpoints = self.bounds, self.midpoints
        if not bounds:
            between = [(low + high) / 2 for low, high in pairwise(midpoints)]
            top = 2 * midpoints[-1] - between[-1] if self.unit == "count" else 100
            bounds = [*between, top] if midpoints[0] else [0, *between[1:], top]
        if not midpoints:
            step = 1 if self.unit == "count" else 0
            lows = [0, *(bound + step for bound in bounds[:-1])]
            midpoints = [(low + high) / 2 for low, high in zip(lows, bounds, strict=True)]
        return Numeric(self.unit, bounds, midpoints)

    @property
    def numeric(self) -> Numeric | None:
        return self.kind if isinstance(self.kind, Numeric) else None

    @property
    def choices(self) -> list[str]:
        """What raters choose from."""
        return list(self.grades) or self.classes

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.grades, *self.classes]))

    @cached_property
    def numbered(self) -> bool:
        """Whether a bare number names a grade or a class, and so is never a percentage or count."""
        return any(all(map(str.isdecimal, names)) for names in (self.classes, self.choices))

    @cached_property
    def _spellings(self) -> dict[str, str]:
        today = {plain(name): name for name in reversed(self.names)}
        former = {plain(old): today.get(plain(new), "") for old, new in self.renamed.items()}
        return former | today

    def spelling(self, name: str) -> str | None:
        """Today's grade, class or number for a name, as typed or from before a renaming."""
        # Spreadsheets write the grade 2 as 2.0.
        for text in (plain(name), re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", plain(name))):
            if known := self._spellings.get(text):
                return known
        if not self.numeric or (self.numbered and not plain(name).endswith("%")):
            return None
        value = self.numeric.read(plain(name))
        return None if value is None else self.numeric.written(value)

    def number(self, name: str) -> int | None:
        """The class that a grade, class or number counts as."""
        if (known := self.spelling(name)) is None:
            return None
        if self.numeric and known not in self.names:
            return self.numeric.band(self.numeric.read(known) or 0)
        return [*map(plain, self.classes)].index(plain(self.grades.get(known, known)))

    def value(self, name: str) -> float | None:
        """On a numeric scale, the number itself or the midpoint of the band."""
        known, band = self.spelling(name), self.number(name)
        if not self.numeric or known is None or band is None:
            return None
        return self.numeric.midpoints[band] if known in self.names else self.numeric.read(known)

    @property
    def missed_name(self) -> str:
        return "Infested photos called healthy" if self.healthy else "Photos graded too low"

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


def _banded(unit: Unit, bounds: list[float]) -> Scale:
    """The bands are named "1 to 5", because spreadsheets turn "1-5" into a date."""
    step = 1 if unit == "count" else 0
    classes = ["0", *(f"{low + step} to {high}" for low, high in pairwise(bounds))]
    if unit == "count":
        classes[-1] = f"over {bounds[-2]}"
    return Scale(classes=classes, healthy="0", unit=unit, bounds=bounds)


# Horsfall and Barratt 1945. The last grade is the whole leaf, so the one before ends just short.
HORSFALL_BARRATT = [0, 3, 6, 12, 25, 50, 75, 88, 94, 97, 99.9, 100]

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
    "percent": _banded("percent", [0, 1, 5, 10, 15, 25, 50, 75, 100]),
    "count": _banded("count", [0, 3, 10, 20, 50, 100, 300, 1000]),
    "horsfall-barratt": Scale(
        classes=[str(grade) for grade in range(1, 13)],
        healthy="1",
        bounds=HORSFALL_BARRATT,
        descriptions={"1": "0%", "12": "100%"}
        | {
            str(grade): f"{low} to {round(high)}%"
            for grade, (low, high) in enumerate(pairwise(HORSFALL_BARRATT[:-1]), 2)
        },
    ),
}


def ready_scale(name: str) -> Scale:
    if name not in READY_SCALES:
        raise WorkbenchError(f"The scale must be one of {', '.join(READY_SCALES)}; got {name!r}.")
    return READY_SCALES[name]
