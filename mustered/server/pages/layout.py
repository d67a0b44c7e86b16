"""What every page shares: who is looking, whether they may, the sidebar and the notices."""

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial
from typing import Any

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from mustered.admin import dependents
from mustered.code.previews import actions as previews
from mustered.daemon.watcher import Watcher
from mustered.insights.home import needs
from mustered.model.frozen import frozen
from mustered.model.url_segments import name_in
from mustered.registry.action import Action, Call, action_of
from mustered.rules.permissions import Permission, allows
from mustered.runs import limits
from mustered.server import markup, signin_options
from mustered.server.access import Gate, csrf_token
from mustered.server.organizations import Organizations
from mustered.server.pages import long_lists, urls
from mustered.server.pages.sidebar import Sidebar
from mustered.store.index.excerpts import marked
from mustered.store.session import Session
from mustered.store.state import credentials, notices
from mustered.store.state.credentials import Kind
from mustered.store.state.records import OPERATORS, PAUSES
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker.items.reads import get_inbox
from mustered.tracker.team import signin_resets

Values = dict[str, Any]
Gather = Callable[..., Values]
_EVERY_PAGE_READS = (get_inbox, needs.list_needs, signin_resets.list_resets, dependents.get_uses)
"""For the sidebar, the banners and the warnings."""


@frozen
class Page:
    template: str
    rules: Sequence[str]
    gather: Gather
    actions: Sequence[Action]


def page(template: str, *rules: str, reads: Sequence[Callable[..., object]]) -> Callable[[Gather], Page]:
    """`reads` are the actions whose answers it shows. Whoever REST would refuse one of them is refused the page.

    The function gets the session and the path's parts. It returns the values, and may name another `template`
    and an `http_status`. Where it refuses a part of the query, the page shows without that part and says why."""

    actions = [action_of(each) for each in (*reads, *_EVERY_PAGE_READS)]
    return lambda gather: Page(template, rules, gather, actions)


def what_needs_me() -> needs.Needs:
    """As this page's title counts it."""
    found: needs.Needs = g.needs
    return found


@frozen
class Layout:
    gate: Gate
    watcher: Watcher
    organizations: Organizations
    sidebar: Sidebar = field(default_factory=Sidebar)

    def blueprint(self, pages: Sequence[Page]) -> Blueprint:
        routes = Blueprint("pages", __name__)
        for helper in (urls.own_address, urls.with_query, long_lists.first):
            routes.add_app_template_global(helper)
        routes.add_app_template_filter(marked)
        for n, each in enumerate(pages):
            for m, rule in enumerate(each.rules):
                routes.add_url_rule(rule, f"page{n}-{m}", self._view(each))
        return routes

    def _view(self, page: Page) -> Callable[..., ResponseReturnValue]:
        one_for_each_permission = {action.permission: action for action in reversed(page.actions)}.values()

        def view(**parts: str | int) -> ResponseReturnValue:
            secret = self.gate.browser_secret(request.headers)
            parts = {name: name_in(part) if isinstance(part, str) else part for name, part in parts.items()}

            def render(session: Session) -> ResponseReturnValue:
                for action in one_for_each_permission:
                    Call(action, session.workspace, session.caller, {}).authorize(session)
                values = self._shared(session, secret) | urls.without_bad_filters(lambda: page.gather(session, **parts))
                html = render_template(values.pop("template", page.template), **values)
                is_renewed = credentials.renew_sign_in(session.state, secret, session.now)
                return html, values.get("http_status", 200), self.gate.keeping(secret) if is_renewed else {}

            return Session.run(self.gate.workspace, self.gate.authenticate(Kind.BROWSER, secret), render)

        return view

    def _shared(self, session: Session, secret: str) -> Values:
        view, db, me = session.view, session.state, session.actor
        waiting = g.needs = needs.of(session, self.sidebar.proposals(session))
        asks = len(waiting.question_ids) + len(waiting.approvals) + len(waiting.plans)
        return {
            "me": me,
            "csrf": csrf_token(secret),
            "link_token": csrf_token(f"link {secret}"),
            "signout_warning": signin_options.warning(session, me),
            "open_reset": signin_resets.open_for(session, me),
            "server_url": self.gate.url,
            "organization": view.settings.name,
            "organizations": self.organizations.open_to(self.gate, request.headers),
            "can_create_organization": self.organizations.folder is not None,
            "boards": view.boards,
            "has_code": not REPOSITORIES.keys(db).isdisjoint(view.boards),
            "milestones_by_board": view.milestones,
            "members": view.members,
            "uses": dependents.Finder(session).warning,
            "preview_offer": partial(previews.offer, session),
            "zone": session.local_now.tzinfo,
            "utc_offset": session.local_now.utcoffset(),
            "text": markup.Context.of(session, request.script_root),
            "is_admin": allows(me, Permission.ADMIN),
            "is_owner": allows(me, Permission.OWNER),
            "is_operator": OPERATORS.get(db, me.id) is not None,
            "inbox_count": asks + notices.count(db, me, read=False),
            "needs_count": waiting.total,
            "needs_version": needs.version(session, waiting),
            "proposal_count": len(waiting.proposals),
            "pause": PAUSES.get(db, limits.EVERYONE),
            "problems": view.problems(limit=1),
            "problem_count": view.problem_count(),
            "trouble": self.watcher.trouble,
            "sync": self.sidebar.sync(session),
        }
