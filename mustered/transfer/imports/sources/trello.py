"""A Trello board's JSON export. A card's list is its status."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from mustered.files.yaml_values import Value
from mustered.model.boards import Stage
from mustered.model.errors import Invalid
from mustered.transfer.imports import source_values
from mustered.transfer.imports.dates import Dates
from mustered.transfer.imports.import_inputs import Source
from mustered.transfer.imports.source_records import Batch, Note, Person, Record, Remark
from mustered.transfer.imports.source_values import MISSHAPEN, Leftovers, text

Json = dict[str, Any]


def read(source: Source) -> Batch:
    try:
        export = json.loads(source_values.text_of(source.data, source.name))
        board = _Board(export, source)
        cards = _in_order(sorted(export["cards"], key=lambda card: int(card.get("idShort") or 0)))
    except MISSHAPEN as error:
        raise Invalid(f"this is not a Trello board's JSON export: {source_values.fault(error)}") from None
    records, unread = [], []
    for n, card in enumerate(cards, start=1):
        try:
            records.append(board.record(card))
        except MISSHAPEN as error:
            unread.append(Note(text(card.get("shortLink")) or f"card {n}", source_values.fault(error)))
    return Batch("trello", text(export.get("name")), records, unread, board.notes, origin_is_a_guess=True)


class _Board:
    def __init__(self, export: Json, source: Source) -> None:
        def by_id(key: str) -> dict[str, Json]:
            return {each["id"]: each for each in export.get(key) or ()}

        self.notes: list[Note] = []
        self._zone = ZoneInfo(source.session.view.settings.timezone)
        self._dates = Dates(UTC, source.dates)
        self._lists, self._members, self._fields = by_id("lists"), by_id("members"), by_id("customFields")
        self._checklists: dict[str, list[Json]] = {}
        self._actions: dict[str, list[Json]] = {}
        for checklist in _in_order(export.get("checklists")):
            self._checklists.setdefault(checklist["idCard"], []).append(checklist)
        # Trello lists the newest first.
        for action in reversed(export.get("actions") or ()):
            if card := (action.get("data") or {}).get("card"):
                self._actions.setdefault(card.get("id"), []).append(action)

    def record(self, card: Json) -> Record:
        key = text(card.get("shortLink") or card["id"])
        left, column = Leftovers(key, self._dates, self.notes), self._lists.get(card.get("idList", ""), {})
        actions = self._actions.get(card["id"], [])
        creation = next((action for action in actions if action["type"] in ("createCard", "copyCard")), {})
        comments = [
            Remark(
                text(a["id"]), text(a["data"]["text"]), _person(a.get("memberCreator")), left.moment("at", a["date"])
            )
            for a in actions
            if a["type"] == "commentCard"
        ]
        if (missing := int((card.get("badges") or {}).get("comments") or 0) - len(comments)) > 0:
            self.notes.append(Note(key, f"Trello's export leaves out {missing} of its comments, being too old"))
        is_archived, due = card.get("closed") or column.get("closed"), left.moment("due", text(card.get("due")))
        left.extra |= {
            "url": text(card.get("shortUrl")),
            "start": text(card.get("start")),
            "archived_from": text(column.get("name")) if is_archived else None,
            "due_complete": source_values.as_value(card.get("dueComplete")),
            **dict(map(self._custom_field, card.get("customFieldItems") or ())),
        }
        moves = [action["date"] for action in actions if action["data"].get("listAfter")]
        return Record(
            id=key,
            title=text(card["name"]),
            description=self._description(card),
            status="Archived" if is_archived else text(column.get("name")),
            stage=Stage.DONE if is_archived else None,
            assignee=left.assignee(_person(self._members.get(each)) for each in card.get("idMembers") or ()),
            author=_person(creation.get("memberCreator") or self._members.get(card.get("idMemberCreator", ""))),
            labels=[text(label.get("name") or label.get("color")) for label in card.get("labels") or ()],
            due=due.astimezone(self._zone).date().isoformat() if due else None,
            comments=comments,
            created=_made(card["id"]),
            closed=left.moment("closed", card.get("dateClosed") if is_archived else next(reversed(moves), None)),
            extra=left.extra,
        )

    def _description(self, card: Json) -> str:
        parts: dict[str, str] = {}
        for checklist in self._checklists.get(card["id"], ()):
            name = text(checklist.get("name")) or "Checklist"
            for step in _in_order(checklist.get("checkItems")):
                tick = "x" if step.get("state") == "complete" else " "
                parts[name] = f"{parts.get(name, '')}- [{tick}] {text(step['name'])}\n"
        for file in card.get("attachments") or ():
            parts["Attachments"] = f"{parts.get('Attachments', '')}- {text(file.get('name'))}: <{text(file['url'])}>\n"
        return source_values.sections(text(card.get("desc")), parts)

    def _custom_field(self, given: Json) -> tuple[str, Value]:
        field = self._fields.get(given["idCustomField"], {})
        options = {option["id"]: option["value"] for option in field.get("options") or ()}
        value = given.get("value") or options.get(given.get("idValue")) or {}
        return text(field.get("name") or given["idCustomField"]), text(next(iter(value.values()), None))


def _in_order(found: list[Json] | None) -> list[Json]:
    return sorted(found or (), key=lambda each: float(each.get("pos") or 0))


def _person(member: Json | None) -> Person | None:
    return Person(text(member.get("fullName")), text(member.get("username"))) if member else None


def _made(card_id: str) -> datetime | None:
    """An id starts with the second that it was made in."""
    with suppress(ValueError):
        return datetime.fromtimestamp(int(card_id[:8], 16), UTC) if len(card_id) == 24 else None
    return None
