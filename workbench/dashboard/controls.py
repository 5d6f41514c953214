"""Buttons that change the project.

A page is drawn again whenever a grade arrives, and Streamlit abandons a drawing at the next click.
So a button works in a callback, has a key that no data changes, and keeps its outcome.
"""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address

import streamlit as st

from workbench.dashboard.widgets import EXPECTED, literal
from workbench.store.project import Project

READ_ONLY = "This dashboard is open to other computers, so it changes nothing."


@dataclass
class Clicks:
    """What one button has done in one tab."""

    turn: int = 0
    done: set[tuple[object, ...]] = field(default_factory=set)
    outcome: str = ""
    failed: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


def open_project(may_embed: bool = False) -> Project:
    return Project(os.environ.get("WORKBENCH_PROJECT", "."), may_embed)


def may_write() -> bool:
    """Only a dashboard that is bound to loopback may change the project."""
    address = st.get_option("server.address") or "0.0.0.0"
    try:
        return ip_address(address).is_loopback
    except ValueError:
        return bool(address == "localhost")


def action(
    label: str, name: str, work: Callable[..., str], fields: Sequence[str] = (), once: bool = False
) -> None:
    """A button that calls `work(project, *values of the fields)`, and shows what that returns."""
    clicks: Clicks = st.session_state.setdefault(f"clicks {name}", Clicks())
    with clicks.lock:  # An abandoned drawing may still be at work.
        turn, outcome, failed = clicks.turn, clicks.outcome, clicks.failed
    finished = once and bool(outcome) and not failed
    st.button(
        label,
        key=f"{name} {turn}",
        on_click=_perform,
        args=(clicks, turn, work, fields),
        disabled=finished or not may_write(),
    )
    if outcome:
        (st.error if failed else st.success)(literal(outcome))
    if not may_write():
        st.caption(READ_ONLY)


def _perform(clicks: Clicks, turn: int, work: Callable[..., str], fields: Sequence[str]) -> None:
    values = [st.session_state[key] for key in fields]
    # No call to Streamlit stands inside the lock, as it could stop this thread half way.
    with st.spinner("Working"), clicks.lock:
        if (turn, *values) in clicks.done or not may_write():
            return  # A second click on the same drawing of the button.
        try:
            clicks.outcome, clicks.failed = work(open_project(may_embed=True), *values), False
        except EXPECTED as error:
            clicks.outcome, clicks.failed = str(error), True
        clicks.done.add((turn, *values))
        clicks.turn += 1
