"""Turning news into runs for agents."""

from dataclasses import replace
from itertools import groupby

from mustered.model.changes import Change, Entry, Topic, Verb
from mustered.model.runs import Run, RunStatus, Why
from mustered.model.words import counted
from mustered.rules.wakeups import (
    MOST_ITEMS_A_COMMIT,
    Wakeup,
    can_wake,
    lifts_plan_hold,
    move_ends_run,
    standing_work,
    wakeups,
)
from mustered.runs import endings, queue
from mustered.store.conditions import filled
from mustered.store.index import lists
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.tracker.new_words import gist_of
from mustered.tracker.sync.new_changes import News
from mustered.tracker.team import alerts
from mustered.tracker.unseen_words import has_seen


def wake(session: Session, news: News) -> None:
    by_people: list[Entry] = []
    for of_commit in _by_commit(news):
        for entry in of_commit:
            if queue.is_a_persons(entry):
                by_people.append(entry)
            else:
                _keep_what_a_run_missed(session, entry, by_people)
            _end_finished_runs(session, entry)
        _enqueue(session, news, of_commit, _called_for(session, news, of_commit))


def wake_standing_work(session: Session, news: News) -> None:
    """A new leader queues each item that is ready for an agent, once. Only a mention cannot be told from the board."""
    approved = {change.item_id for entry in news.entries for change in entry.changes if lifts_plan_hold(change)}
    for item in session.view.items(lists.OPEN & filled("assignee")):
        wakeup = standing_work(session.view, item)
        if wakeup and not runs.find(session.state, RunStatus.RUNNING, item_id=item.id):
            queue.enqueue(session, wakeup, None, at_once=item.id in approved)
    mentioning = {commit for commit, _ in news.mentioned}
    for of_commit in (entries for entries in _by_commit(news) if entries[0].commit in mentioning):
        found = _called_for(session, news, of_commit)
        mentions = [(entry, wakeup) for entry, wakeup in found if wakeup.why is Why.MENTIONED]
        _enqueue(session, news, of_commit, mentions)


def _by_commit(news: News) -> list[list[Entry]]:
    return [list(group) for _, group in groupby(news.entries, key=lambda entry: entry.commit)]


def _called_for(session: Session, news: News, entries: list[Entry]) -> list[tuple[Entry, Wakeup]]:
    found = (
        (entry, replace(wakeup, gist=gist_of(change)))
        for entry in entries
        for change in entry.changes
        for wakeup in wakeups(session.view, entry.actor, change, news.mentioned.get((entry.commit, change), set()))
    )
    return [(entry, wakeup) for entry, wakeup in found if not has_seen(session, wakeup)]


def _enqueue(session: Session, news: News, of_commit: list[Entry], found: list[tuple[Entry, Wakeup]]) -> None:
    created = {change.item_id for entry in of_commit for change in entry.changes if change.verb is Verb.CREATED}
    # Any number of tasks may wait for one, and finishing that is no bulk change.
    existing = {wakeup.item.id for _, wakeup in found if wakeup.why is not Why.UNBLOCKED} - created
    held = existing if len(existing) > MOST_ITEMS_A_COMMIT else set()
    for entry, wakeup in found:
        hold = f"one commit would have woken agents on {counted(len(held), 'item')}" if wakeup.item.id in held else None
        at_once = wakeup.follows_a_close or entry.commit in news.hurried
        run = queue.enqueue(session, wakeup, entry, hold=hold, at_once=at_once)
        if wakeup.after:
            queue.put_behind(session, run, wakeup.after)
    if held:
        commit, author = of_commit[0].commit, of_commit[0].actor.name
        items = counted(len(held), "item")
        text = f"Commit {commit[:8]} would wake agents on {items}, so those runs wait for you to start them."
        alerts.alert(session, alerts.answerable_for(session, author), text, once=commit, page="/home")


def _keep_what_a_run_missed(session: Session, entry: Entry, by_people: list[Entry]) -> None:
    """`by_people` came earlier in this same pass. They woke nobody, being judged by where the item is now."""
    agent = session.view.members.get(entry.actor.name)
    moved = {change.item_id for change in entry.changes if change.field in ("status", "assignee")}
    if not (agent and moved):
        return
    run = runs.acted_in(session.state, agent.id, entry.run)
    item = queue.item_of(session, run) if run and run.item_id in moved else None
    if item is None or can_wake(session.view, agent, item):
        return
    for earlier in by_people:
        for change in earlier.changes:
            is_its_own = change.topic is Topic.ITEM and change.item_id == item.id
            if is_its_own and change.field not in ("rank", "ref", "review"):  # A review goes to whoever has the item.
                text = f"{earlier.actor.name}: {change.subject} {change.text}"
                if not has_seen(session, missed := Wakeup(agent, item, Why.MISSED, text, gist=gist_of(change))):
                    queue.enqueue(session, missed, earlier)
    queue.keep_for_agent(session, agent.id, item.id)


def _end_finished_runs(session: Session, entry: Entry) -> None:
    """A run is over when its agent moves the item on, or when someone else takes the item from it."""
    for change in entry.changes:
        if change.item_id and change.field in ("status", "assignee"):
            for run in runs.find(session.state, RunStatus.RUNNING, item_id=change.item_id):
                if entry.actor.name != run.agent or entry.run not in (None, run.id):
                    if queue.was_taken_away(session, run):
                        endings.end(session, run, RunStatus.CANCELLED, f"{entry.actor.name} took the item.")
                elif change.field == "status" and _is_over(session, run, change):
                    endings.finish(session, run)


def _is_over(session: Session, run: Run, move: Change) -> bool:
    item = queue.item_of(session, run)
    return item is None or move_ends_run(session.view, item, move.new or "", run.agent)
