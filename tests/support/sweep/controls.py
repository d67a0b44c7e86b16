"""Finding the controls of every scene, and what to type into them."""

import json
import re
from dataclasses import dataclass

from werkzeug.exceptions import HTTPException

from mustered.server import rest
from tests.support import slack, telegram
from tests.support.connector import SECRET
from tests.support.github.world import APP_ID, app_pem
from tests.support.sweep import scenes
from tests.support.sweep.sites import Element
from tests.support.sweep.stage import Scene


def action_at(route):
    """The name of the action, or the route itself where it is none."""
    method, path = re.split("[ #?;]", route)[:2]
    try:
        return rest.action_routes().match(path, method)[0]
    except HTTPException:
        return route


@dataclass
class Control:
    scene: Scene
    path: str
    element: Element

    @property
    def routes(self):
        return self.element.attributes["data-action"].split(";")

    @property
    def action(self):
        return action_at(self.routes[0])

    @property
    def body(self):
        return json.loads(self.element.attributes.get("data-body") or "{}")

    @property
    def kind(self):
        """Controls of one kind differ only in the row that they stand in."""
        switches = [(name, isinstance(value, bool) and value) for name, value in self.body.items()]
        own = self.element.attributes.get("name"), *dict.fromkeys(self.element.fields), len(self.routes) > 1
        return self.element.sites, self.action, *own, *switches


def discover(stage):
    """The scenes by name, and the controls of each kind."""
    found, kept = {}, {}
    for build in (scenes.everyday, *scenes.VARIATIONS):
        if kept:
            stage.set(kept["everyday"])
        cookie, paths = stage.sign_in(scenes.SIGNED_IN.get(build, "ana")), build(stage)
        scene = kept[build.__name__] = stage.keep(build.__name__, cookie)
        for path, page in stage.pages(scene, paths, follows_links=build is scenes.everyday):
            for control in (Control(scene, path, each) for each in page.elements if "disabled" not in each.attributes):
                found.setdefault(control.kind, []).append(control)
    return kept, list(found.values())


def entries(stage, control):
    """By a field's name. Any other that needs a value gets a word, a number, a date or another choice."""
    service, github = stage.service.url, {"url": stage.github.url}
    anywhere = {
        "schedule": "daily at 07:15",
        "timezone": "Europe/Paris",
        "emails": "swept@example.com",
        "url": f"{service}/swept",
    }
    anywhere |= {"issuer": f"{service}/swept", "checks": "swept contains total", "notify": "bo", "parent": "WEB-2"}
    return anywhere | {
        "link_items": {"other": "WEB-2", "blocked_by": "WEB-2"},
        "open_release": {"approver": "bo"},
        "create_board": {"key": "SWEPT"},
        "update_column": {"wip_limit": "7"},
        "set_sandbox": {"add_folders": "/usr/lib", "engine": "off"},
        "allow_address": {"address": "localhost:5000"},
        "allow_submodule": {"url": "https://example.com/acme/swept.git"},
        "set_remote": {"url": str(stage.folder / "app.git")},
        "set_repository": {"url": str(stage.folder / "app.git"), "development": "swept"},
        "connect_agent": {"preset": "plain", "command": "true"},
        "add_connector": {"url": stage.connector, "header": "Authorization", "secret": SECRET},
        "update_connector": {"url": f"{stage.connector}?swept", "secret": SECRET},
        "connect_slack": {"bot_token": slack.BOT_TOKEN, "app_token": slack.APP_TOKEN, "url": stage.slack.url},
        "set_slack_channel": {"channel": "C0987654321"},
        "connect_telegram": {"token": telegram.OTHER_TOKEN},
        "create_github_app": github,
        "set_github_app": github | {"app_id": str(APP_ID), "private_key": app_pem()},
        "set_github_token": github | {"token": stage.github.personal_token("ana")},
        "link_github_installation": {"account": "beta"},
        "start_issue_sync": {"repository": "acme/ops"},
    }.get(control.action, {})
