"""Git quotes unusual paths in what it prints. People read them as they are."""

import html
import re

from tests.support.browsers import signed_in_as
from tests.support.hosted import Hosted
from tests.support.project import Project, code_repository


def test_a_diff_names_its_files_as_they_are(ws):
    project, ref = Project(ws, *code_repository(ws.path.parent)), ws.new()
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    names = ["grüße.txt", 'sag "ü" b.txt']
    for name in names:
        project.push_by_hand(f"task/{ref}", name, f"{name}\n", "Add a file")
    ws.do("open_pull_request", ref=ref, body="Two files")
    with Hosted(ws) as server:
        page = signed_in_as(server, "ana").get(f"/items/{ref}/pulls/1").text
    assert "\\303" not in page
    assert [html.unescape(name) for name in re.findall(r'<section [^>]*data-path="([^"]*)', page)] == names
    assert "b/grüße.txt" in ws.do("get_pull_request", ref=ref)["diff"]
