"""Operators and limits. A commit can hand out any role, so what is dangerous takes an operator instead."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from datetime import timedelta
from typing import Annotated

from mustered.model import ranges
from mustered.model.connections import Limits
from mustered.model.errors import Invalid, Refused, suggest
from mustered.model.frozen import frozen
from mustered.model.times import instant
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.runs import limits
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.store.state.records import LIMITS, OPERATORS
from mustered.store.state.runs import Usage
from mustered.tracker import shapes
from mustered.tracker.shapes import Done, Page


@frozen
class LimitShape:
    name: str
    value: float
    about: str
    lowered_by_file: bool


@frozen
class LimitsShape:
    limits: Sequence[LimitShape]
    used: Usage
    """In the last 24 hours."""


@action(Permission.PERSON, "GET /operators", command="operator list")
def list_operators(session: Session) -> Page[str]:
    """List who may set connections, secrets and limits."""
    ids = OPERATORS.all(session.state)
    return shapes.page(session.view, [member.handle for member in session.view.members.values() if member.id in ids])


@action(Permission.PERSON, "PUT /operators/{handle}", command="operator add HANDLE")
def add_operator(session: Session, handle: str) -> Done:
    """Make a person an operator. They can then run commands on the server's machine."""
    if not session.caller.is_local:
        session.require_operator("add operators")
    member = session.view.member(handle)
    if member.is_agent or not member.id:
        raise Refused(f"{member.handle} cannot be an operator", hint="choose a person whose file has an id")
    OPERATORS.put(session.state, member.id, member.handle)
    return Done(f"{member.handle} is an operator")


@action(Permission.OPERATOR, "DELETE /operators/{handle}", command="operator remove HANDLE")
def remove_operator(session: Session, handle: str) -> Done:
    """Take an operator's rights away."""
    member = session.view.member(handle)
    if list_operators(session).items == [member.handle]:
        raise Refused(f"{member.handle} is the last operator", hint="add another first")
    OPERATORS.delete(session.state, member.id)
    return Done(f"{member.handle} is not an operator")


@action(Permission.READ, "GET /limits")
def get_limits(session: Session) -> LimitsShape:
    """Get the limits in force, and what the last 24 hours used."""
    allowed, lowered = limits.limits(session), session.view.settings.limits
    shown = [
        LimitShape(f.name, value := getattr(allowed, f.name), f.metadata["doc"], lowered.get(f.name) == value)
        for f in fields(Limits)
    ]
    return LimitsShape(shown, runs.usage(session.state, instant(session.now - timedelta(days=1))))


@action(Permission.OPERATOR, "PATCH /limits")
def set_limits(session: Session, limits: Annotated[Sequence[str], Doc("Each as daily_dollars=40.")]) -> LimitsShape:
    """Set limits. One in mustered.yml still applies where it is lower."""
    names = [field.name for field in fields(Limits)]
    with atomic(session.state):
        for setting in limits:
            name, _, text = setting.replace("-", "_", setting.partition("=")[0].count("-")).partition("=")
            if name not in names:
                raise Invalid(f"“{name}” is not a limit", hint=suggest(name, names))
            LIMITS.put(session.state, name, _number(name, text))
    return get_limits(session)


def _number(name: str, text: str) -> float:
    allowed = ranges.of_limit(name)
    with suppress(ValueError):
        if allowed.holds(value := float(text.removeprefix("$"))):
            return value
    raise allowed.refusal(text)
