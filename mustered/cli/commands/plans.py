"""Commands for plans that wait for an approval."""

from mustered.cli import output
from mustered.cli.invocation import group
from mustered.model.plans import Plan
from mustered.registry.action import Json
from mustered.tracker.shapes import Page


@group()
def plan() -> None:
    """Read, approve or send back a plan whose tasks wait for a person."""


@plan.view(Page[Plan])
def _plans(page: Json) -> None:
    rows = (
        (each["ref"], each["status"], each["approver"], sum(t["needs_approval"] for t in each["tasks"]), each["title"])
        for each in page["items"]
    )
    output.table(("REF", "STATUS", "APPROVER", "TASKS", "TITLE"), rows, stretch="TITLE")
    output.page_note(page, "No plan waits for an approval.")


@plan.view(Plan)
def _plan(found: Json) -> None:
    ref = found["ref"]
    output.text(f"{ref} {found['title']}", bold=True)
    for n, task in enumerate(found["tasks"], start=1):
        when = f"after {', '.join(task['after'])}" if task["after"] else "starts at once" if task["starts"] else ""
        facts = (task["assignee"] or "nobody yet", when, "" if task["needs_approval"] else "needs no approval")
        output.text(f"\n{n}. {task['ref']} {task['title']} ({', '.join(filter(None, facts))})", bold=True)
        if task["needs_approval"] and task["description"].strip():
            output.text("\n".join(f"   {line}".rstrip() for line in task["description"].strip().split("\n")))
    standing = {
        "waiting": f"It waits for {found['approver']}, or any other person.",
        "drafting": f"{found['planner'] or 'An agent'} is still at work on it.",
        "changes_requested": f"It is back with {found['planner']} for changes.",
    }.get(found["status"])
    choices = f"Run `mustered plan approve {ref}`, or `mustered plan changes {ref} TEXT`."
    output.note(f"\n{standing} {choices}" if standing else f"\nNothing in the plan of {ref} waits for an approval.")
