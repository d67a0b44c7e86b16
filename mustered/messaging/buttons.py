"""Buttons under a message: a question's choices, and a plan's approval. Each is bound to what its message showed."""

from mustered.messaging.protocol import Sending
from mustered.model.errors import Conflict, NotFound
from mustered.model.items import Item
from mustered.model.names import new_id
from mustered.model.plans import PlannedTask
from mustered.rules import choice_lists
from mustered.rules.change_descriptions import shorten
from mustered.rules.choice_lists import Choice
from mustered.store.session import Session
from mustered.store.state.outbox_messages import Button
from mustered.store.transaction import Transaction
from mustered.tracker import plan_approvals
from mustered.tracker.items import questions
from mustered.tracker.plans import waiting_plans

_CHOICE, _PLAN = "choose", "approve"
_LABEL_CHARS = 50
_DESCRIPTION_CHARS = 400


def of_question(question: Item, choices: list[Choice]) -> list[Button]:
    def label(n: int, choice: Choice) -> str:
        return f"{n}. {shorten(choice.text, _LABEL_CHARS)}{' (recommended)' * choice.recommended}"

    return [
        Button(label(n, choice), f"{_CHOICE} {question.id} {_mark(choice)}", choice.recommended)
        for n, choice in enumerate(choices[: choice_lists.MOST], start=1)
    ]


def plan_message(session: Session, issue: Item, service: Sending) -> tuple[str, list[Button]]:
    """The tasks that an approval would cover, and its button. Both are empty where nothing waits any more."""
    plan = waiting_plans.plan_of(session, issue)
    lines = [_line(n, task) for n, task in enumerate((task for task in plan.tasks if task.needs_approval), start=1)]
    if not lines:
        return "", []
    text = "\n\n".join((*lines, f"{service.HOW_TO_REPLY} to ask for changes."))
    return text, [Button("Approve and start", f"{_PLAN} {issue.id} {plan.version}", is_primary=True)]


def _line(n: int, task: PlannedTask) -> str:
    when = f", after {', '.join(task.after)}" if task.after else ", at once" if task.starts else ""
    details = shorten(task.description, _DESCRIPTION_CHARS)
    return f"{n}. {task.ref} {task.title} ({task.assignee or 'nobody yet'}{when})\n{details}".strip()


def item_of(value: str) -> str:
    return "".join(value.split()[1:2])


def is_for_a_plan(value: str) -> bool:
    return value.startswith(f"{_PLAN} ")


def press(tx: Transaction, value: str) -> str:
    """Returns what to tell the person."""
    item, mark = next(iter(tx.view.matching(item_of(value))), None), value.rpartition(" ")[2]
    if item is None:
        raise NotFound("that item was deleted")
    if is_for_a_plan(value):
        return f"{plan_approvals.approve_plan(tx, str(item.name), mark or 'none').message}."
    chosen = next((each for each in choice_lists.split(item.description)[1] if _mark(each) == mark), None)
    if chosen is None:
        raise Conflict(f"{item.ref} no longer offers that choice")
    questions.write_answer(tx, item, chosen.text)
    return f"Answered {item.ref}: {chosen.text}"


def _mark(choice: Choice) -> str:
    """Telegram takes 64 bytes for a button, which is too little for the text."""
    return new_id(12, source=choice.text.encode())
