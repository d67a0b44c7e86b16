"""Items as the terminal shows them."""

import sys

from mustered.cli import output
from mustered.model import item_fields
from mustered.model.items import PLAN_HOLD
from mustered.registry.action import Json
from mustered.rules.readiness import STOPPED_BY


def state_of(item: Json) -> str:
    if item.get("hold") == PLAN_HOLD and item["state"] == "waiting":
        return "waiting on plan approval"
    if item["waiting_on"]:
        return f"waiting on {', '.join(item['waiting_on'])}"
    if item["needs"] and item["state"] != "backlog":
        return f"needs {item['needs']}"
    if item["state"] == "waiting" and item.get("hold"):
        return "stopped" if item["hold"].startswith(STOPPED_BY) else "on hold"
    if item["state"] == "waiting" and item.get("task_count"):
        return "waiting on its tasks"
    return "needs an answer" if (item["type"], item["state"]) == ("question", "ready") else str(item["state"])


def item_table(items: list[Json]) -> None:
    listed = {item["ref"] for item in items} if sys.stdout.isatty() else set()
    rows = (
        (
            *(item["ref"], item["status"], state_of(item), item["assignee"], item["priority"]),
            *(("└ " if item["parent"] in listed else "") + item["title"], item["labels"]),
        )
        for item in items
    )
    output.table(("REF", "STATUS", "STATE", "ASSIGNEE", "PRIORITY", "TITLE", "LABELS"), rows, stretch="TITLE")


def item_line(item: Json) -> None:
    """What a write prints."""
    item_table([item])
    if item["warning"]:
        output.note(f"warning: {item['warning']}")


def item_page(item: Json) -> None:
    output.text(f"{item['ref']} {item['title']}", bold=True)
    facts = {
        "status": f"{item['status']} ({state_of(item)})",
        **{key: item[key] for key in ("type", "assignee", "handed_off_by", "hold", *item_fields.PLAIN)},
        **{
            key: item[key]
            for key in ("parent", "blocked_by", "blocks", "related", "duplicate_of", "duplicates", "formerly")
        },
        "plan_first": "yes" if item.get("plan_first") else None,
        "filed": " ".join(
            filter(None, (output.moment(item["created"]), item["created_by"] and f"by {item['created_by']}"))
        ),
        "file": item["path"],
        "attachments": item["attachments"],
    }
    for key, value in facts.items():
        if text := item_fields.as_text(value):
            output.text(f"{key.replace('_', ' ') + ':':<14} {text}")
    if item["description"]:
        output.text(f"\n{item['description']}")
    if item["plan"]:
        output.text("\nPlan", bold=True)
        rows = ((s["ref"], s["status"], state_of(s), s["assignee"], s["skill"], s["title"]) for s in item["plan"])
        output.table(("REF", "STATUS", "STATE", "ASSIGNEE", "SKILL", "TITLE"), rows, stretch="TITLE")
    landed = [(item["ref"], line) for line in item.get("proofs", ())]
    if landed := landed + [(step["ref"], step["proof"]) for step in item["plan"] if step.get("proof")]:
        output.text("\nProof", bold=True)
        for ref, line in landed:
            output.text(f"{ref} {line}")
    comments(item["comments"])


def comments(found: list[Json]) -> None:
    for comment in found:
        output.text(f"\n{comment['author']}, {output.moment(comment['created'])}", bold=True)
        output.text(comment["body"])
