"""An item's page, with the graph of its plan."""

from collections import Counter
from collections.abc import Sequence

from mustered.code import repositories
from mustered.model import item_fields
from mustered.model.frozen import frozen
from mustered.model.items import LinkKind
from mustered.model.names import is_link
from mustered.rules.board_queries import linked
from mustered.rules.wakeups import can_wake
from mustered.runs import run_actions, steering, why_waiting
from mustered.server import index_progress
from mustered.server.pages import history, long_lists, past_item, urls
from mustered.server.pages.cards import RunsByRef
from mustered.server.pages.layout import Values, page
from mustered.store.index.summaries import summary
from mustered.store.session import Session
from mustered.store.state import runs
from mustered.tracker.items import proofs, reads
from mustered.tracker.items.timeline import project_timeline
from mustered.tracker.plans import waiting_plans
from mustered.tracker.shapes import PlanStep

_WIDTH, _HEIGHT, _GAP_X, _GAP_Y = 168, 44, 32, 12
_STEPS_THAT_FIT = 5
"""A graph is scaled down to the page. With more steps its text would be too small, so it scrolls."""


@frozen
class Node:
    step: PlanStep
    x: int
    y: int


@page(
    "item.html",
    "/items/<ref>",
    reads=[
        reads.get_item,
        proofs.get_proofs,
        repositories.get_code,
        why_waiting.why,
        project_timeline,
        run_actions.list_runs,
    ],
)
def item(session: Session, ref: str) -> Values:
    if past := past_item.instead_of_today(session, ref):
        return past
    view, shown = session.view, reads.get_item(session, ref, comments=0)
    if not is_link(ref):  # A bare number means nothing once there is a second board.
        urls.settle_on(f"/items/{shown.ref}")
    own_runs = [run for run in runs.find(session.state, newest=True, item_id=view.item(ref).id) if run.started]
    near = (shown.parent, shown.duplicate_of, *shown.blocked_by, *shown.blocks, *shown.related, *shown.duplicates)
    indexed, holder = index_progress.history(session), view.members.get(shown.assignee or "")
    return {
        "item": shown,
        "fields": {f.key: (f, item_fields.as_text(getattr(shown, f.key))) for f in item_fields.ON_PAGES},
        "linked": {other: summary(view, found) for other in near if other for found in view.matching(other)},
        "board": view.board(shown.board),
        "milestones": view.milestones.get(shown.board, []),
        "own_milestone": view.item(ref).milestone,
        "why": why_waiting.why(session, ref).reasons,
        "has_quiet_period": bool(view.settings.quiet_period and holder and can_wake(view, holder, view.item(ref))),
        "runs": RunsByRef(session),
        "own_runs": [run_actions.run_shape(session, run) for run in long_lists.first("runs", own_runs, 20)],
        "readers": steering.readers(session, view.item(ref)),
        "run_count": len(own_runs),
        "history": history.shown(session, ref) if indexed is None else None,
        "indexed": indexed,
        "code": repositories.get_code(session, ref, long_lists.shown("commits")),
        "proofs": proofs.of_item(view, view.item(ref)),
        "forge": repositories.forge_name(session, shown.board),
        "approval": waiting_plans.plan_of(session, view.item(ref)) if not shown.parent else None,
        "graph": _graph(session, shown.plan),
        "attachments": shown.attachments,
    }


def _graph(session: Session, plan: Sequence[PlanStep]) -> Values | None:
    """Each task stands one column to the right of its last blocker. The plan is already in that order."""
    nodes: dict[str, Node] = {}
    edges: list[str] = []
    rows: Counter[int] = Counter()
    for step in plan:
        blockers = [
            b for task in session.view.matching(step.ref) for b in linked(session.view, task, LinkKind.BLOCKED_BY)
        ]
        before = [nodes[blocker.ref] for blocker in blockers if blocker.ref in nodes]
        x = max((node.x + _WIDTH + _GAP_X for node in before), default=1)
        nodes[step.ref] = Node(step, x, 1 + rows[x] * (_HEIGHT + _GAP_Y))
        rows[x] += 1
        y, bend = nodes[step.ref].y + _HEIGHT // 2, x - _GAP_X // 2
        edges += [
            f"M{n.x + _WIDTH} {n.y + _HEIGHT // 2}H{x - _GAP_X}C{bend} {n.y + _HEIGHT // 2} {bend} {y} {x - 2} {y}"
            for n in before
        ]
    if not edges:
        return None
    size = max(rows) + _WIDTH + 1, max(rows.values()) * (_HEIGHT + _GAP_Y)
    fits = len(rows) <= _STEPS_THAT_FIT
    return {"nodes": nodes.values(), "edges": edges, "size": size, "box": (_WIDTH, _HEIGHT), "fits": fits}
