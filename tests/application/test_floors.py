"""What import-linter cannot see: who reads the audit flag, and who writes SQL."""

import re

import pytest

from tests.helpers import ROOT

SOURCES = {
    path.relative_to(ROOT / "workbench").as_posix(): path.read_text("utf-8")
    for path in (ROOT / "workbench").rglob("*.py")
}
RULES = {
    "the audit flag": (
        r"(?<!settings)(?<!store)\.audit\b|(WHERE|AND|SET|NOT) audit\b",
        ("store/splits.py", "store/schema.py"),
    ),
    "SQL": (r"\.db\.execute|project\.insert\(", ("store/",)),
    "the public API": (r"(?m)^\s*import workbench$", ("cli/", "dashboard/", "commands/")),
}


@pytest.mark.parametrize(("pattern", "allowed"), RULES.values(), ids=RULES)
def test_it_is_used_only_where_it_belongs(pattern, allowed):
    users = [name for name, text in SOURCES.items() if re.search(pattern, text)]
    assert users
    assert [name for name in users if not name.startswith(allowed)] == []
