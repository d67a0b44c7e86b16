"""The actions by which people read a run's steps."""

from collections.abc import Sequence
from typing import Annotated

from mustered.model.errors import NotFound
from mustered.model.frozen import frozen
from mustered.model.steps import Part, Step
from mustered.registry.action import Doc, action
from mustered.rules.permissions import Permission
from mustered.runs.run_actions import RunId, readable
from mustered.runs.steps import details, rows
from mustered.store.session import Session
from mustered.store.state import runs

_PAGE_LINES = 500


@frozen
class Steps:
    items: Sequence[Step]
    through: int
    """The last line that was looked at. Give it as `after` to go on."""


@frozen
class StepDetail(Step):
    parts: Sequence[Part] = ()


@action(Permission.PERSON, "GET /runs/{id}/steps")
def list_steps(
    session: Session,
    id: RunId,
    after: Annotated[int, Doc(f"The steps that begin in the {_PAGE_LINES} lines that follow this number.")] = 0,
) -> Steps:
    """List a run's steps: each call with its result, and what was said between them."""
    run = readable(session, id)
    through = max(after, min(after + _PAGE_LINES, runs.last_line(session.state, run.id)))
    return Steps(rows.between(session, run, after, through), through)


@action(Permission.PERSON, "GET /runs/{id}/steps/{step}")
def get_step(session: Session, id: RunId, step: Annotated[int, Doc("Its `number`.")]) -> StepDetail:
    """Get a step with its whole text and its diffs. Its pictures are at this address plus `/pictures/1` and so on."""
    run = readable(session, id)
    for found in rows.between(session, run, step - 1, step):
        return StepDetail(**vars(found), parts=details.parts(session, run, found))
    raise NotFound(f"the run {run.id} has no step {step}", hint=f"mustered run show {run.id}")
