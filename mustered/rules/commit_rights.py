"""Whether a member could have made a change through the server. This judges commits, which no action checked."""

from mustered.model.changes import Change, Topic, Verb
from mustered.model.errors import MusteredError
from mustered.model.members import Member, Role
from mustered.rules.agent_review import check_close
from mustered.rules.board_queries import View, parent_of
from mustered.rules.permissions import Permission, check_delete, require, require_over


def objection(view: View, member: Member, change: Change) -> str | None:
    """`view` is the board before the change."""
    try:
        _check(view, member, change)
    except MusteredError as error:
        return error.message
    return None


def _check(view: View, member: Member, change: Change) -> None:
    match change.topic:
        case Topic.ITEM:
            _check_item(view, member, change)
        case Topic.MEMBER:
            _check_member(view, member, change)
        case Topic.FILE:
            require(member, Permission.OWNER, "change files that are not part of the board")
        case Topic.BOARD:
            require(member, Permission.ADMIN, "change boards and columns")
        case Topic.ROUTINE | Topic.RECURRING:
            require(member, Permission.ADMIN, "change routines and recurring tasks")
        case Topic.MILESTONE:
            require(member, Permission.PERSON, "change milestones")
        case Topic.RUN:
            require(member, Permission.OWNER, "write a run's receipt")
        case Topic.PROOF:
            require(member, Permission.OWNER, "add, change or remove the proof of a landing")
        case Topic.GUIDELINES | Topic.SKILL | Topic.SETTINGS:
            require(member, Permission.ADMIN, f"change {'playbooks' if change.topic is Topic.SKILL else change.topic}")


def _check_item(view: View, member: Member, change: Change) -> None:
    item = next(iter(view.matching(change.item_id or "")), None)
    if item is None:
        return
    if change.field in ("comment", "review"):
        if not change.is_signed and change.author != member.handle:
            require(member, Permission.ADMIN, "change someone else's comment")
    elif change.field in ("attachment", "created_by", "handed_off_by"):
        if change.verb is not Verb.CREATED:
            require(member, Permission.ADMIN, f"change an item's {change.field}")
    elif change.verb is Verb.DELETED:
        issue = parent_of(view, item)
        check_delete(member, issue if issue and issue.created_by == member.handle else item)
    elif change.field == "plan_first" and change.old == "yes":
        require(member, Permission.PERSON, "turn plan first off")
    elif change.field == "hold" and change.old:
        require(member, Permission.PERSON, "release an item from hold")
    elif change.field == "status" and item.board in view.boards and change.new == view.boards[item.board].done.id:
        check_close(view, member, item)


def _check_member(view: View, member: Member, change: Change) -> None:
    require(member, Permission.PERSON, "change members")
    if change.field == "id" or (change.field == "role" and (change.old or change.new in (Role.OWNER, Role.ADMIN))):
        require(member, Permission.OWNER, "change roles and ids")
    subject = view.members.get(change.subject)
    if subject is None or change.field == "skills":
        require(member, Permission.ADMIN, "add members or change skills")
    else:
        require_over(member, subject, "change other members", identity=change.field in (None, "emails", "github"))
