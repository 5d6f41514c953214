"""Follows names through renamings that use a name again, such as 0 to 4 becoming 1 to 5.

After one, "1" means different things in old and in new answers. So each state of the scale's names
is recorded as an era, with the last answer and the last model before it. A renaming that uses no
name again needs none of this: `Scale.spelling` follows it for as long as the settings list it.
"""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass

from workbench.store.scales import Scale, plain


@dataclass(frozen=True)
class Era:
    id: int
    names: list[str]
    renamed: dict[str, str]
    last_answer: int
    last_model: int


class Eras:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        rows = db.execute("SELECT * FROM eras ORDER BY id")
        self._eras = [Era(n, json.loads(a), json.loads(b), *last) for n, a, b, *last in rows]
        self._shifts = []
        before: dict[str, str] = {}
        for era in self._eras:
            new = dict(era.renamed.items() - before.items())
            if not new.keys().isdisjoint(era.names):
                self._shifts.append((era, new))
            before = era.renamed

    @property
    def current(self) -> int:
        return self._eras[-1].id

    @property
    def retired_by_renumbering(self) -> set[str]:
        """Names that show a table to be in an earlier numbering, as `plain` writes them."""
        return {old for _, new in self._shifts for old in new} - set(self._eras[-1].names)

    def of_era(self, name: str, number: int) -> str:
        """What a name has become since era `number`, for `Scale.spelling` to read."""
        return self._followed(name, lambda era: number < era.id)

    def of_answer(self, name: str, answer_id: int) -> str:
        return self._followed(name, lambda era: answer_id <= era.last_answer)

    def of_model(self, name: str, model_id: int) -> str:
        return self._followed(name, lambda era: model_id <= era.last_model)

    def _followed(self, name: str, came_later: Callable[[Era], bool]) -> str:
        if not self._shifts:
            return name
        # Going back to the settings of the name's own era takes the renamings back.
        own = [era for era in self._eras if not came_later(era)]
        if own and (own[-1].names, own[-1].renamed) == _state(self._eras[-1]):
            return name
        for era, new in self._shifts:
            if came_later(era):
                name = new.get(plain(name), name)
        return name

    def are_current(self, scale: Scale) -> bool:
        return bool(self._eras) and _state(self._eras[-1]) == _state_of(scale)

    def note(self, scale: Scale) -> None:
        """Records the scale's names as they are now. The caller holds a transaction."""
        if self.are_current(scale):
            return
        names, renamed = _state_of(scale)
        answer, model = self._db.execute(
            "SELECT (SELECT coalesce(max(id), 0) FROM answers), coalesce(max(id), 0) FROM models"
        ).fetchone()
        if not self._eras:
            answer, model = self._before_format_3(scale, answer)
        elif self._completes_the_last(names, renamed, answer):
            query = "UPDATE eras SET renamed = ? WHERE id = ?"
            self._db.execute(query, [json.dumps(renamed), self.current])
            return
        self._db.execute(
            "INSERT INTO eras VALUES (NULL, ?, ?, ?, ?)",
            [json.dumps(names), json.dumps(renamed), answer, model],
        )

    def _completes_the_last(self, names: list[str], renamed: dict[str, str], answer: int) -> bool:
        """People change the classes, run a command, and only then add or mend the renaming."""
        if len(self._eras) < 2 or self._eras[-1].names != names:
            return False
        before, last = self._eras[-2:]
        if dropped := set(before.names) - set(names):
            return not dropped.isdisjoint(renamed)
        return answer == last.last_answer

    def _before_format_3(self, scale: Scale, last_answer: int) -> tuple[int, int]:
        """Nothing says when an older project was renamed, but its answers' names give it away."""
        names, renamed = _state_of(scale)
        rows = self._db.execute(
            "SELECT label, max(id) FROM answers WHERE kind = 'grade' GROUP BY 1"
        )
        last_use = {plain(label): number for label, number in rows}
        old_only = [last_use[name] for name in (renamed.keys() - names) & last_use.keys()]
        if not old_only:
            return 0, 0
        new_only = {plain(name) for name in renamed.values()} - renamed.keys()
        (model,) = self._db.execute(
            "SELECT coalesce(max(id), 0) FROM models WHERE classes != ?",
            [json.dumps(scale.classes)],
        ).fetchone()
        return last_answer if new_only.isdisjoint(last_use) else max(old_only), model


def _state(era: Era) -> tuple[list[str], dict[str, str]]:
    return era.names, era.renamed


def _state_of(scale: Scale) -> tuple[list[str], dict[str, str]]:
    renamed = {plain(old): new for old, new in scale.renamed.items() if plain(old) != plain(new)}
    return [plain(name) for name in scale.names], renamed
