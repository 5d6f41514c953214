"""Which of a table's columns may hold the file, the label, the plant and so on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from workbench.store.scales import plain

NO_COLUMN = "none"
NAMES = {
    "file": ("file", "path", "photo", "image", "img", "picture"),
    "label": ("label", "class", "stage", "choice"),
    "group": ("group", "plant"),
    "date": ("date", "photo date", "date taken", "sampling date", "assessment date"),
    "site": ("site",),
    "rater": ("rater", "annotator", "grader", "graded by"),
    "x": ("x",),
    "y": ("y",),
    "model": ("model",),
    "ms": ("ms", "latency", "latency ms", "milliseconds"),
}
NUMBER_NAMES = {"percent": ("value", "percent", "percentage", "%"), "count": ("value", "count")}
GRADING_WORDS = {"grade", "severity", "score", "rating", "damage"}
"""Any title with one of these may be the label, unless it is only `ABOUT_A_GRADE`."""
ABOUT_A_GRADE = {"by", "comment", "comments", "date", "note", "notes", "source", "time"}
FILLERS = {"id", "no", "nr", "num", "number", "name", "code"}


def words(title: str) -> list[str]:
    """`Plant No.`, `plantID` and `Plant (1-5)` all come to "plant"."""
    title = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title)
    title = re.sub(r"(?<=.)[(\[].*", "", plain(title))
    title = re.sub(r"\b(file|image|photo|plant)(name|path|id)\b", r"\1 \2", title)
    return [word for word in re.findall(r"[^\W\d]+|%", title) if word not in FILLERS]


@dataclass(frozen=True)
class Columns:
    named: Mapping[str, str] = field(default_factory=dict)
    """What the user said, by role: a title, several with commas between, or `NO_COLUMN`."""
    unit: str = ""
    """Of a numeric scale, on which a column of numbers may be the label."""

    def candidates(self, role: str, titles: Sequence[str]) -> list[tuple[str, ...]]:
        """Each is the title of one column, or those of several that belong together."""
        if role not in self.named:
            taken = {plain(part) for given in self.named.values() for part in given.split(",")}
            return [(t,) for t in titles if plain(t) not in taken and self._may_be(role, t)]
        given, known = self.named[role], {plain(title): title for title in titles}
        for parts in ([given], given.split(",")):
            if all(plain(part) in known for part in parts):
                return [tuple(known[plain(part)] for part in parts)]
        return []

    def holds_numbers(self, title: str) -> bool:
        """Whether the title says that its values are percentages or counts."""
        if self.unit == "percent" and "%" in title:
            return True
        return not set(NUMBER_NAMES.get(self.unit, ())).isdisjoint(words(title))

    def _may_be(self, role: str, title: str) -> bool:
        said = words(title)
        if role == "file":
            return bool(said) and set(said) <= set(NAMES["file"])
        grading = self.holds_numbers(title) or not GRADING_WORDS.isdisjoint(said)
        if role == "label" and grading and ABOUT_A_GRADE.isdisjoint(said):
            return True
        return " ".join(said) in NAMES[role]
