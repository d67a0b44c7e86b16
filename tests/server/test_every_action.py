"""Whatever the API lets a person do, a page offers, and a page offers nobody what their role rules out."""

import re
from html import unescape
from itertools import product

import pytest
from jinja2 import Environment, nodes

from mustered import features
from mustered.bundled import DATA
from mustered.rules.permissions import Permission
from tests.support.browsers import signed_in_as
from tests.support.clone import Clone
from tests.support.hosted import Hosted

WITHOUT_A_CONTROL = {
    "create_issue": "It is `create_item` with fewer arguments, for agents.",
    "claim": "It settles a race between programs. A person picks themself as the assignee.",
}
ANY = "\0"
ROUTE = re.compile(r"""\b(POST|PUT|PATCH|DELETE) (/api[^\s"'`;#?]*)""")
WRITES = [each for each in features.catalog() if each.method != "GET" and each.permission is not Permission.AGENT]


def texts(node, names):
    """What a template's expression can come to, with ANY for each part that only the data decides."""
    match node:
        case nodes.Const(value=str(text)) | nodes.TemplateData(data=text):
            return [text]
        case nodes.Name(name=name) if name in names:
            return [
                text for value in names[name] for text in texts(value, {n: v for n, v in names.items() if n != name})
            ]
        case nodes.Concat(nodes=parts):
            return ["".join(each) for each in product(*(texts(part, names) for part in parts))]
        case nodes.Filter(name="format", node=nodes.Const(value=form), args=parts) if "/" in form:
            return [form.replace("%d", "%s") % each for each in product(*(texts(part, names) for part in parts))]
        case nodes.Call(node=nodes.Name(name="document"), args=[_, path, *_]):  # That macro's form puts its text there.
            return [f"PUT {text}" for text in texts(path, names)]
    return [ANY]


def texts_in(template):
    tree, names = Environment().parse(template), {}
    for assignment in tree.find_all(nodes.Assign):
        sides = (getattr(side, "items", [side]) for side in (assignment.target, assignment.node))
        pairs = (
            zip(*sides, strict=False)
            if isinstance(assignment.target, nodes.Tuple)
            else [(assignment.target, assignment.node)]
        )
        for target, value in pairs:
            names.setdefault(target.name, []).append(value)
    for node in tree.find_all((nodes.Const, nodes.Concat, nodes.Filter, nodes.Call)):
        yield from texts(node, names)
    for output in tree.find_all(nodes.Output):
        for n, part in enumerate(output.nodes):
            if isinstance(part, nodes.TemplateData) and "data-action=" in part.data:
                yield from texts(nodes.Concat(output.nodes[n : n + 5]), names)


def actions_in(text):
    for method, path in ROUTE.findall(text):
        path = re.sub(r"\$?\{.*?\}", ANY, path)
        patterns = ((each, re.sub(r"\{\w+\}", "[^/]+", f"/api{each.path}")) for each in WRITES if each.method == method)
        yield from (each for each, pattern in patterns if re.fullmatch(pattern, path))


def test_every_action_that_a_person_may_call_has_a_control():
    sources = [text for file in (DATA / "web/templates").rglob("*.html") for text in texts_in(file.read_text())]
    sources += [re.sub(r"(?m)^\s*(//|/\*\*).*", "", file.read_text()) for file in (DATA / "web/static").glob("*.js")]
    offered = {action.name for text in sources for action in actions_in(text)}
    assert {action.name for action in WRITES} - offered == WITHOUT_A_CONTROL.keys()


def offered_on(page):
    """The actions of its enabled controls, but for those that only propose."""
    page = re.sub(r"(?s)(<form[^>]*>\s*)?<fieldset[^>]* disabled.*?</fieldset>", "", page)
    tags = map(unescape, re.findall(r"<\w+ [^>]*data-action=[^>]*>", page))
    return {action for tag in tags if not re.search(r' disabled|"propose": true', tag) for action in actions_in(tag)}


@pytest.fixture(scope="module")
def server(module_home):
    ws = Clone.init(module_home / "ws")
    ws.add("bo"), ws.add("adm", role="admin"), ws.add("fresh"), ws.add("keyed"), ws.do("create_key", handle="keyed")
    ws.new(), ws.do("add_operator", handle="bo")
    with Hosted(ws) as served:
        yield served


@pytest.mark.parametrize(("handle", "lacks"), [("bo", Permission.ADMIN), ("adm", Permission.OPERATOR)])
def test_nobody_is_offered_what_their_rights_rule_out(server, handle, lacks):
    client = signed_in_as(server, handle)
    settings = set(re.findall(r'href="(/settings[/\w]*)"', client.get("/settings").text))
    paths = [*settings, "/items/WEB-1", "/agents", "/agents/dev", "/agents/dev/profile", "/skills", "/routines"]
    offered = {(path, action) for path in paths for action in offered_on(client.get(path).text)}
    assert [(path, action.name) for path, action in offered if action.permission is lacks] == []
    assert ("/agents/dev", "connect_agent" if handle == "bo" else "create_key") in {(p, a.name) for p, a in offered}


def test_the_people_page_offers_what_the_api_would_do_for_each_person(server):
    admin = signed_in_as(server, "adm")
    page = admin.get("/settings/people").text
    routes = ("PUT {}/away", "POST {}/invitation", "POST {}/reset", "DELETE {}")
    for handle, route in product(("ana", "keyed", "fresh"), routes):
        method, path = route.format(f"/api/members/{handle}").split()
        body = {"until": "2999-01-01"} if method == "PUT" else None
        is_done = admin.request(method, path, json=body).is_success
        # An invitation does for a newcomer what a reset would.
        assert (f'"{method} {path}"' in page) == (is_done and path != "/api/members/fresh/reset"), (method, path)
