"""What raters choose from, as it has changed over the season.

Label Studio keeps the text of a choice, and a tab that is left open goes on sending it. So a
text keeps its meaning for good, through any renaming, and a grade keeps its key.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count

from workbench.store.project import Project
from workbench.store.scales import CANNOT_GRADE, Scale, plain

DIGITS, LETTERS = "123456789", "qwertyasdfgzcvb"


@dataclass(frozen=True)
class Choice:
    text: str
    """What Label Studio stores."""
    name: str
    """The grade that it means today."""
    first_name: str
    era: int
    """That of its first name; 0 is before every renaming."""
    key: str = ""
    offered: bool = True
    """A former choice is shown only in the answers that hold it."""


@dataclass(frozen=True)
class Choices:
    all: list[Choice] = field(default_factory=list)
    edition: int = 0
    """Rises whenever what is offered changes."""

    def meaning(self, text: str) -> str:
        return next((one.name for one in self.all if plain(one.text) == plain(text)), text)


def stored_choices(project: Project) -> Choices | None:
    known = project.recall("choices")
    if not known:
        return None
    return Choices([Choice(**one) for one in known["all"]], known["edition"])


def store_choices(project: Project, choices: Choices) -> None:
    if choices != stored_choices(project):
        project.remember("choices", asdict(choices))


def current_choices(project: Project) -> Choices:
    return _updated(project, stored_choices(project) or Choices())


def grade_named(project: Project, text: str) -> str | None:
    """Today's grade for a choice as Label Studio stored it."""
    return project.scale.spelling(current_choices(project).meaning(text))


def shown_before(project: Project, keys: Mapping[str, str]) -> Choices:
    """The choices of a project that has no record of them, from the texts and keys in its view."""
    scale, texts = project.scale, {plain(text) for text in keys}
    is_current = texts == {plain(name) for name in [*scale.choices, CANNOT_GRADE]}
    era = project.eras.current if is_current else 0
    shown = [Choice(text, text, text, era, key) for text, key in keys.items()]
    earlier = [old for old in scale.renamed if plain(old) not in texts]
    return Choices([*shown, *(Choice(old, old, old, 0, offered=False) for old in earlier)], 1)


def _updated(project: Project, before: Choices) -> Choices:
    scale, known = project.scale, []
    for one in before.all:
        name = project.eras.of_era(one.first_name, one.era)
        known.append(replace(one, name=scale.spelling(name) or name))
    names = [*scale.choices, CANNOT_GRADE]
    keys, offered = _keys(names, known, scale), list[Choice]()
    for name in names:
        choice = next((one for one in known if one.name == name == one.first_name), None)
        if not choice:
            choice = Choice(_unused(name, [*known, *offered]), name, name, project.eras.current)
        offered.append(replace(choice, key=keys.get(name, ""), offered=True))
    texts = {one.text for one in offered}
    former = [replace(one, offered=False) for one in known if one.text not in texts]
    edition = before.edition
    if offered != [one for one in before.all if one.offered]:
        edition += 1
    return Choices([*offered, *former], edition)


def _unused(name: str, taken: Sequence[Choice]) -> str:
    """The name itself, unless that text has meant another grade."""
    others = {plain(one.text) for one in taken}
    texts = (name if number == 1 else f"{name} ({number})" for number in count(1))
    return next(text for text in texts if plain(text) not in others)


def _keys(names: Sequence[str], before: Sequence[Choice], scale: Scale) -> dict[str, str]:
    """A grade that is a digit has that key. Any other keeps its own, or gets one never used."""
    # Where raters type numbers, a stray digit must not press a band.
    numbered = not scale.numeric or all(name.isdecimal() for name in scale.classes)
    digits = [name for name in names if numbered and name in ("0", *DIGITS)]
    own = {one.name: one.key for one in reversed(before) if one.key and one.name in names}
    keys = {name: key for name, key in own.items() if name not in digits}
    for name in digits:
        if name not in keys.values():
            keys[name] = name
        elif name in own and own[name] not in digits:
            keys[name] = own[name]
    used = {*keys.values(), *(one.key for one in before)}
    by_letter = bool(digits or scale.numeric)
    free = [key for key in (LETTERS if by_letter else DIGITS + LETTERS) if key not in used]
    keys.setdefault(CANNOT_GRADE, "x" if by_letter else "0")
    return keys | dict(zip([name for name in names if name not in keys], free, strict=False))
