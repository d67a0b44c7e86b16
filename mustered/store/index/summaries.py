"""What a list shows of an item. The index keeps it, and `derived_values` knows which changes outdate it."""

from mustered.model import item_fields
from mustered.model.items import Item, ItemShape, LinkKind
from mustered.model.names import is_link, link_ref, link_target
from mustered.rules.board_queries import awaited, milestone_of, tasks_of
from mustered.rules.readiness import state
from mustered.rules.routing import missing_skill
from mustered.store.index.snapshot import Snapshot


def summary(view: Snapshot, item: Item) -> ItemShape:
    tasks, milestone = tasks_of(view, item), milestone_of(view, item)
    plain = {key: getattr(item, key) for key in item_fields.PLAIN}
    if milestone:
        plain["milestone"] = milestone.name
    return ItemShape(
        ref=item.ref,
        name=str(item.name),
        path=item.path,
        board=item.board,
        title=item.title,
        type=item.type,
        status=item.status,
        state=state(view, item),
        assignee=item.assignee,
        handed_off_by=item.handed_off_by,
        hold=item.hold,
        needs=missing_skill(view, item),
        parent=next(iter(references(view, item, LinkKind.PARENT)), None),
        blocked_by=references(view, item, LinkKind.BLOCKED_BY),
        waiting_on=tuple(awaited(view, item)) if item.is_open else (),
        created_by=item.created_by,
        created=item.created,
        comment_count=view.comment_count(item.id),
        task_count=len(tasks),
        tasks_done=sum(not task.is_open for task in tasks),
        **plain,
    )


def references(view: Snapshot, item: Item, kind: LinkKind) -> tuple[str, ...]:
    """Each link by the reference that its item has now."""
    found = []
    for link in item.links(kind):
        if other := view.resolve(link):
            found.append(other.ref)
        elif not view.was_deleted(link_target(link)):
            found.append(link_ref(link) if is_link(link) else link)
    return tuple(dict.fromkeys(found))
