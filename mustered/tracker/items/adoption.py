"""Turning hand-written files into items, comments and members."""

import posixpath
import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from mustered.files import layouts, paths
from mustered.files.document import Document
from mustered.files.errors import Unreadable
from mustered.files.items import BLANK, links_of, titled
from mustered.files.merge import merge
from mustered.files.paths import Kind
from mustered.files.yaml_values import Bare, Value
from mustered.model.frozen import frozen
from mustered.model.items import Item, ItemType, LinkKind
from mustered.model.members import member_with_email
from mustered.model.names import ItemName, is_link, leading_ref, link_id, link_ref, new_id, optional_word
from mustered.model.problems import Fault
from mustered.model.times import stamp
from mustered.store.conditions import having
from mustered.store.git import file_history, git
from mustered.store.git.history import History, authored
from mustered.store.git.tree_merge import adoption_id
from mustered.store.index import history_facts, lists
from mustered.store.transaction import Transaction
from mustered.tracker.items import comments, edits
from mustered.tracker.team.members import MEMBER_ID_CHARS


@frozen
class Origin:
    """The commit that brought a file."""

    commit: str
    author: str
    """A handle, or the address of someone who is no member."""
    time: datetime
    id: str


def origin(tx: Transaction, path: str) -> Origin:
    first = file_history.first(tx.objects, tx.source_of(path), path)
    commit = first.made_in
    actor, time = History(tx.objects).author(commit), authored(tx.objects.commit(commit))
    member = member_with_email(tx.view.members.values(), actor.email) if actor.email else None
    return Origin(commit, member.handle if member else actor.email or actor.name, time, adoption_id(first))


def adopt_members(tx: Transaction) -> None:
    """Keys are bound to a member's id, so a new file gets one, and a copied file gets another."""
    unfiled = {problem.path for problem in tx.view.problems(code=Fault.UNFILED)}
    if not unfiled and len({member.id for member in tx.view.members.values()}) == len(tx.view.members):
        return
    members = {file.path: member for file in tx.view.files(Kind.MEMBER) if (member := tx.view.members.get(file.key))}
    holders = defaultdict(list)
    for path, member in members.items():
        holders[member.id].append(path)
    for path, member in members.items():
        twins = holders[member.id]
        is_copy = len(twins) > 1 and path != min(twins, key=lambda other: seniority(tx, other))
        if (is_copy or path in unfiled) and tx.can_edit(path):
            member_id = new_id(MEMBER_ID_CHARS) if is_copy or not member.id else member.id
            tx.edit(path, {"id": member_id, "role": member.role})
            tx.say(member.handle, "give an id")


def seniority(tx: Transaction, path: str) -> tuple[int, str]:
    """Sorts the file that has been on this branch longest first."""
    commit, age = tx.base, 0
    while tx.objects.blob(commit, path) and (parents := tx.objects.parents(commit)):
        commit, age = parents[0], age + 1
    return -age - bool(tx.objects.blob(commit, path)), path


def adopt_items(tx: Transaction) -> dict[str, str]:
    """Returns each new item's path with the path it had. Hand-numbered files go first, to keep their numbers."""
    adopted = {}
    waiting = [
        file for file in tx.view.files(Kind.LOOSE_ITEM) if tx.can_edit(file.path) and file.board in tx.view.boards
    ]
    for file in sorted(waiting, key=lambda file: (not leading_ref(posixpath.basename(file.path)), file.path)):
        with tx.attempt(file.path):
            if not _saved_again(tx, file.path):
                adopted[adopt_item(tx, file.path, file.board).path] = file.path
    return adopted


def adopt_item(tx: Transaction, path: str, key: str, *, copied: bool = False) -> Item:
    doc, came, board = tx.document(path), origin(tx, path), tx.view.board(key)
    stem = posixpath.splitext(posixpath.basename(path))[0]
    named, ref = None if copied else ItemName.parse(stem), leading_ref(stem)
    title, body = titled(doc).text("title"), titled(doc).body
    keeps_number = ref and ref[0] == key and not copied and tx.numbers.can_keep(key, ref[1], path)
    has_number = bool(ref and not named and (keeps_number or tx.view.matching(link_ref(stem))))
    title = title or _title_from(named.slug if named else stem, numbered=has_number) or "Untitled"
    number = ref[1] if ref and keeps_number else tx.numbers.take(key)
    name = edits.fresh_name(tx, key, number, title, named.id if named else came.id)
    name = replace(name, slug=named.slug) if named else name
    tx.write(
        {path: None, paths.item(name): tx.revised(doc, _completed(tx, doc, came, board.start.id, title, copied), body)}
    )
    item = tx.item_at(paths.item(name))
    if item.status != tx.document(item.path).text("status"):
        tx.edit(item.path, {"status": item.status})
    tx.say(name.ref, f"adopt “{title}” from {came.author}")
    return item


def _completed(tx: Transaction, doc: Document, came: Origin, start: str, title: str, copied: bool) -> dict[str, Value]:
    fields: dict[str, Value] = {key: blank for key, blank in BLANK.items() if doc.fields.field(key) is None}
    defaults = {
        "title": title,
        "status": start,
        "type": ItemType.TASK if optional_word(doc.text("parent")) else ItemType.ISSUE,
        "created_by": came.author,
        "created": Bare(stamp(came.time)),
    }
    fields |= {key: value for key, value in defaults.items() if not doc.get(key)}
    born_alike = tx.view.items(having(created=doc.text("created"), created_by=doc.text("created_by")))
    if copied or any(_resembles(item, doc) and item.source == doc.text("source") for item in born_alike):
        # A copy of another item's file starts a history of its own.
        fields |= {key: defaults[key] for key in ("created_by", "created")}
        fields |= dict.fromkeys(("rank", "formerly", "source"))
    return fields


def _resembles(item: Item, doc: Document) -> bool:
    return doc.text("title") == item.title or doc.body == item.description


def _saved_again(tx: Transaction, path: str) -> bool:
    """An editor that still has an adopted file open writes it back. Under the same title, that is an edit."""
    held_in = history_facts.last_holder(tx.view, path)
    old = tx.objects.blob(held_in, path)
    adopted = tx.view.matching(adoption_id(file_history.first(tx.objects, held_in, path))) if held_in and old else []
    item = next(iter(adopted), None)
    if not (old and item and item.is_open and tx.can_edit(item.path)):
        return False
    was, now = titled(layouts.parse(Kind.ITEM, tx.objects.data(old))), titled(tx.document(path))
    if was.text("title") != now.text("title"):
        return False
    merged = merge(item.path, was.to_bytes(), tx.read(item.path) or b"", now.to_bytes(), git.merge_lines)
    tx.write({path: None, item.path: merged.data})
    for clash in merged.clashes:
        comments.keep_overruled(tx, item, f"{path} was saved again, with this for {clash.field}:", clash)
    tx.say(item.ref, f"take over {path}, which was saved again")
    return True


def _title_from(stem: str, *, numbered: bool) -> str:
    words = re.sub(r"[-_]+", " ", re.sub(r"^\w+-\d+", "", stem) if numbered else stem).strip()
    return words[:1].upper() + words[1:]


def adopt_comments(tx: Transaction) -> None:
    waiting = [file for file in tx.view.files(Kind.LOOSE_COMMENT) if tx.can_edit(file.path)]
    for came, file in sorted(((origin(tx, f.path), f) for f in waiting), key=lambda pair: (pair[0].time, pair[1].path)):
        item = commented_on(tx, file.key, came.commit)
        if item and item.path not in tx.avoid:
            with tx.attempt(file.path):
                added = comments.add_comment(tx, item, came.author, tx.document(file.path), came.time, came.id)
                tx.write({file.path: None})
                tx.say(item.ref, f"adopt a comment from {came.author}")
                comments.take_effect(tx, item, added)


def commented_on(tx: Transaction, key: str, commit: str) -> Item | None:
    """The comment's folder gives an id, or else a reference as it stood at that commit."""
    if "-" not in key:
        return next(iter(tx.view.matching(key)), None)
    meant = _named_then(tx, key, commit)
    return commented_on(tx, meant.id, commit) if meant else None


def spell_out_links(tx: Transaction, adopted: dict[str, str]) -> None:
    """Give each bare reference its item's id, after which no renumbering can change its meaning."""
    for item in tx.view.items(lists.WITH_BARE_LINKS):
        fields: dict[str, Value] = {}
        for kind in LinkKind if tx.can_edit(item.path) else ():
            full = [
                link if link_id(link) else _spelled_out(tx, adopted.get(item.path, item.path), link)
                for link in item.links(kind)
            ]
            if full != list(item.links(kind)):
                fields[kind.value] = list(dict.fromkeys(full)) if kind.is_list else full[0]
        if "parent" in fields and item.type is ItemType.ISSUE:
            fields["type"] = ItemType.TASK
        if fields:
            tx.edit(item.path, fields)
            if item.path not in adopted:
                tx.say(item.ref, "write links out in full")


def _spelled_out(tx: Transaction, path: str, link: str) -> str:
    """The commit where the link was typed knows which item had the number then."""
    if not is_link(link):
        return link
    typed_in = tx.base
    for version in file_history.of(tx.objects, tx.base, path):
        if link not in _links_in(tx.objects.data(version.blob), path):
            break
        typed_in = version.made_in
    return str(_named_then(tx, link_ref(link), typed_in) or link)


def _links_in(data: bytes, path: str) -> list[str]:
    try:
        doc = layouts.parse(Kind.ITEM, data)
        return [link for kind in LinkKind for link in links_of(doc, kind, path.split("/")[1].upper())]
    except Unreadable:
        return []


def _named_then(tx: Transaction, ref: str, commit: str) -> ItemName | None:
    """The item that had this reference at that commit, else the one that it finds now."""
    key, number = leading_ref(ref) or ("", 0)
    files = tx.objects.diff(None, commit, posixpath.dirname(paths.item(ItemName(key, number, "", ""))))
    places = [place for delta in files if (place := paths.classify(delta.path)) and place.kind is Kind.ITEM]
    then = [place.name for place in places if place.name and place.name.ref == ref]
    names = then or [item.name for item in filter(None, [tx.view.resolve(ref)])]
    return next((item.name for item in tx.view.matching(names[0].id)), names[0]) if len(names) == 1 else None
