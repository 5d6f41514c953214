"""Grading scales: the classes, their order, and what raters are told about them."""

import unicodedata
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from workbench.errors import WorkbenchError

CANNOT_GRADE = "cannot grade"
HEALTHY_NAMES = ("healthy", "normal", "none")
MAX_CLASSES = 200
ClassName = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]*$"
    ),
]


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
    descriptions: dict[str, str] = {}
    renamed: dict[str, str] = {}

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = [plain(name) for name in [*self.classes, CANNOT_GRADE]]
        if len(set(names)) < len(names):
            raise ValueError(
                f"classes must differ from each other and from {CANNOT_GRADE!r}; got {self.classes}"
            )
        for name in filter(None, [self.healthy, *self.renamed.values(), *self.descriptions]):
            if self.number(name) is None:
                raise ValueError(f"{name!r} must be one of the classes: {', '.join(self.classes)}")
        return self

    def number(self, name: str) -> int | None:
        """The class that a name stands for, as typed or from before a renaming."""
        if name in self.classes:
            return self.classes.index(name)
        numbers = {plain(known): number for number, known in enumerate(self.classes)}
        former = {plain(old): plain(new) for old, new in self.renamed.items()}
        return numbers.get(plain(name), numbers.get(former.get(plain(name), "")))

    def description(self, number: int) -> str:
        return next((t for name, t in self.descriptions.items() if self.number(name) == number), "")

    @property
    def healthy_number(self) -> int | None:
        return self.number(self.healthy) if self.healthy else None


def _ready(descriptions: dict[str, str], size: int, ordered: bool = True) -> Scale:
    classes = list(descriptions)
    return Scale(
        classes=classes, ordered=ordered, healthy=classes[0], size=size, descriptions=descriptions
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
            "healthy": "Stages 0 and 1: at most 10% of the youngest open leaf is bronzed. "
            "Leaves lie flat and the fruit is clean.",
            "moderate": "Stages 2 and 3: 10 to 60% bronzed, and young leaves curl. "
            "Time to release predatory mites.",
            "severe": "Stage 4: over 60% bronzed. Much of the canopy is curled, "
            "and fruit is bronzed or cracked.",
        },
        size=480,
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
