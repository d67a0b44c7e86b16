"""What a planner needs to know about an issue whose plan a person approves."""

from mustered.model.items import Item, ItemType
from mustered.rules.board_queries import refs
from mustered.rules.guideline_sections import Occasion
from mustered.rules.run_roles import Moment
from mustered.store.session import Session
from mustered.store.state.plans import CHANGE_REQUESTS
from mustered.tracker.plans import clearances, waiting_plans

_PLAN_FIRST = """\
A person approves the plan of {ref} before anything is built. File its tasks as usual, say in a comment what you chose \
and why, and end your run. Mustered then asks for the approval, so do not ask for it yourself. A task that you add or \
rewrite later waits for another approval."""
_CHANGES = """\
{by} has asked for changes, in a comment. Edit the tasks that wait, add what is missing, and close those that are no \
longer wanted."""


def told(session: Session, item: Item, occasion: Occasion) -> str | None:
    if occasion.moment not in (Moment.PLAN, Moment.WRAP_UP, Moment.ANSWER) or item.type is not ItemType.ISSUE:
        return None
    held, request = waiting_plans.held_steps(session, item), CHANGE_REQUESTS.get(session.state, item.id)
    if not (held or (item.is_open and clearances.is_plan_first(session, item))):
        return None
    parts = [_PLAN_FIRST.format(ref=item.ref)]
    parts += [f"These wait for the approval now: {refs(held)}."] * bool(held)
    return " ".join([*parts, _CHANGES.format(by=request.by)] if request else parts)
