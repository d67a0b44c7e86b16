"""Every text that a page lets two people edit names what it started from, and its route refuses to overwrite."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from types import SimpleNamespace

from tests.support import showcase
from tests.support.browsers import signed_in_as
from tests.support.hosted import Hosted

TEXT_INPUTS = ("title", "value")


class Controls(HTMLParser):
    """Each form, and each field that saves by itself, with its texts and what they start from."""

    def __init__(self, page):
        super().__init__()
        self.found, self.form, self.box = [], None, None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        about, control = dict(attributes), self.form
        if "data-action" in about and tag != "button":
            control = SimpleNamespace(route=about["data-action"], texts={}, bases={}, has_panel=False)
            self.found.append(control)
            self.form = control if tag == "form" else None
            if "data-merges" in about:
                control.bases[about["name"]] = (about["data-merges"] or "was", None)
        if about.get("class") == "conflict":
            next((each for each in reversed(self.found) if each.texts), self.found[-1]).has_panel = True
        elif control and "data-base-of" in about:
            control.bases[about["data-base-of"]] = (about["name"], about["value"])
        elif control and is_a_text(tag, about, control.route):
            control.texts[about["name"]] = about.get("value") or ""
            self.box = (control.texts, about["name"]) if tag == "textarea" else None

    def handle_data(self, data):
        if self.box:
            self.box[0][self.box[1]] += data.removeprefix("\n")

    def handle_endtag(self, tag):
        self.box, self.form = None, None if tag == "form" else self.form


def is_a_text(tag, about, route):
    """A name is one where it can be edited. Elsewhere it says what to make."""
    is_name = about.get("name") == "name" and route.startswith("PATCH")
    return (tag == "textarea" or is_name or about.get("name") in TEXT_INPUTS) and "data-secret" not in about


def replaces_a_text(control):
    return control.texts and (not control.route.startswith("POST") or any(control.texts.values()))


def is_guarded(control):
    return control.has_panel and control.texts.keys() <= control.bases.keys()


def test_every_form_with_a_text_shows_a_clash_and_overwrites_nothing(ws):
    ws.do("update_settings", quiet_period=0)
    paths = showcase.paths(ws, showcase.fill(ws))
    ws.do("set_value", key="steps", value="One\nTwo")
    ws.write("guidelines/.template/WEB.md", "# An older template\n"), ws.commit()
    with Hosted(ws) as server:
        ana = signed_in_as(server, "ana")

        def on(page):
            found = Controls(ana.get(page).text).found
            return {(each.route, *each.texts): each for each in found if replaces_a_text(each)}

        controls = {route: (page, each) for page in paths for route, each in on(page).items()}
        assert [route for route, (_, each) in controls.items() if not is_guarded(each)] == []
        kinds = {
            "items",
            "milestones",
            "values",
            "guidelines",
            "template",
            "skills",
            "routines",
            "recurring",
            "members",
            "columns",
            "settings",
        }
        assert kinds <= {part for route, *_ in controls for part in route.split("/")}

        assert ("PATCH /api/boards/WEB", "description") in controls

        refused = []
        for route, (page, _) in controls.items():
            control, (method, path) = on(page)[route], route[0].replace("{key}", "new").split()
            for field, shown in control.texts.items():
                name, base = control.bases[field]
                start = {name: shown if base is None else base}
                ana.request(method, path, json=start | {field: f'contains "theirs {len(refused)}"'}).raise_for_status()
                refusal = ana.request(method, path, json=start | {field: 'contains "overwriting"'})
                assert refusal.status_code == 409, route
                refused += refusal.json()["error"]["texts"]
                assert (refused[-1]["field"], "theirs" in refused[-1]["now"]) == (field, True)
        assert [bool(ws.git("log", "--all", f"-S{word}")) for word in ("theirs 0", "overwriting")] == [True, False]


def test_an_agent_replaces_only_the_text_that_it_has_read(ws):
    ws.do("update_settings", quiet_period=0)
    ws.do("connect_agent", handle="dev", runtime="mcp"), ws.do("set_value", key="port", value="80")
    ref, other = ws.new(description="One\nTwo", assignee="dev"), ws.new(description="One")
    ws.tick()

    async def story(server):
        async with server.mcp("dev") as dev:
            await dev.wait_for_work()
            ws.update(ref, description="One\nTwo, says Ana"), ws.do("set_value", key="port", value="81")
            await dev.update_item(ref=ref, description="One, says Dev\nTwo")
            await dev.update_item(ref=ref, description="One, says Dev again\nTwo")
            assert ws.get(ref)["description"] == "One, says Dev again\nTwo, says Ana"

            for _ in range(2):
                assert "81" in (await dev.set_value(key="port", value="82"))["error"]["message"]
            await dev.get_board()
            assert (await dev.set_value(key="port", value="82"))["value"] == "82"

            await dev.get_item(ref=other)
            ws.update(other, description="Ana's")
            error = (await dev.update_item(ref=other.lower(), description="Dev's"))["error"]
            assert (sorted(error), ws.get(other)["description"]) == (["code", "hint", "message"], "Ana's")
            assert "get_item" in error["hint"]

        async with server.mcp("ana") as ana:
            ws.do("set_playbook", skill="design", text="A\nB"), ws.do("set_guidelines", scope="WEB", text="A\nB")
            await ana.get_playbook(skill="design"), await ana.get_guidelines(scope="web")
            ws.do("set_playbook", skill="design", text="A\nC"), ws.do("set_guidelines", scope="WEB", text="A\nC")
            assert (await ana.set_playbook(skill="design", text="D\nB"))["text"] == "D\nC"
            assert (await ana.set_guidelines(scope="WEB", text="D\nB"))["text"] == "D\nC"

    with Hosted(ws) as server, ThreadPoolExecutor(1) as pool:  # Playwright may hold this thread's event loop.
        pool.submit(asyncio.run, story(server)).result()
