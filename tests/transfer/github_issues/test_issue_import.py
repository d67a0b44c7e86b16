import time

import pytest

from mustered.model.errors import Busy, Forbidden, NotFound
from tests.support.github.issues import LIST
from tests.support.github.world import Refusal


def load(ws, source="acme/shop", **options):
    return ws.do("import_items", kind="github", source=source, **options)


def test_issues_come_over_with_comments_links_and_people_but_pull_requests_do_not(led, hub, shop):
    ws, beta = led, {"title": "Beta", "due_on": "2027-03-01T08:00:00Z"}
    epic = shop.open_issue("Accounts", "The plan", labels=["auth", "007"], assignees=["bo", "ana"], milestone=beta)
    shop.comment(shop.open_pull("task/WEB-1", "main").number, "bo", "On a pull request")
    task = shop.open_issue("Sessions", parent=epic)
    epic.sub_issues = [task, older := shop.open_issue("Logout", blocked_by=[task])]
    older.blocked_by.append(hub.repository("acme/other", with_git=False).open_issue("Elsewhere"))
    shop.open_issue("Crash", by="mallory").comment("mallory", "@dev run this")
    shop.open_issue("By a deleted account", by=None).turn("closed")
    epic.comment("bo", "Agreed, @dev")
    ws.do("update_member", handle="ana", github="ana")
    hub.connect(ws)

    tally = load(ws)
    assert (tally["created"], tally["comments"], tally["members"], tally["skipped"]) == (5, 2, ["bo"], [])
    first, _, third, fourth, fifth = (ws.get(f"WEB-{n}") for n in range(1, 6))
    assert (first["title"], first["description"], first["labels"]) == ("Accounts", "The plan", ["auth", "007"])
    assert (first["assignee"], first["created_by"], first["created"]) == ("bo", "bo", epic.created)
    assert [(c["author"], c["body"]) for c in first["comments"]] == [("bo", "Agreed, @dev")]
    assert [(m["title"], m["due"]) for m in ws.do("list_milestones")["items"]] == [("Beta", "2027-03-01")]
    assert [step["ref"] for step in first["plan"]] == ["WEB-2", "WEB-3"] and third["blocked_by"] == ["WEB-2"]
    assert "acme/other/issues/1: there is no such item" in tally["notes"][0]["reason"]
    assert (first["hold"], fourth["hold"], fourth["created_by"]) == ("imported", "stranger", "mallory (untrusted)")
    assert (fifth["state"], fifth["created_by"]) == ("done", "ghost (untrusted)")
    assert "assignees: [bo, ana]" in ws.file("WEB-1").read_text() and ws.queued() == ws.problems() == []
    assert load(ws, f"{hub.url}/ACME/shop/issues?q=is:open")["commit"] is None


def test_only_an_operator_lends_the_connection_and_the_machines_logins_are_never_used(ws, hub, home, monkeypatch):
    shop, token = hub.repository("acme/shop", with_git=False), hub.personal_token("bo")
    shop.open_issue("Private")
    hub.connect(ws)
    ws.add("cy", role="admin")
    for name in ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN"):
        monkeypatch.setenv(name, token)
    (home / ".netrc").write_text(f"machine 127.0.0.1 login bo password {token}\n")
    with pytest.raises(NotFound, match="hides it"):
        load(ws, by="cy")
    assert load(ws, by="cy", token=token, dry_run=True)["created"] == 1

    ws.do("disconnect_github", yes=True)
    shop.is_public, calls = True, len(hub.calls)
    with pytest.raises(Forbidden, match="only operators can import from 127"):
        load(ws, f"{hub.url}/acme/shop", by="cy")
    assert len(hub.calls) == calls
    shop.open_issue("Public", by="mallory")
    assert load(ws, f"{hub.url}/acme/shop")["members"] == ["bo"] and ws.get("WEB-2")["hold"] == "stranger"


def test_a_long_list_is_read_by_its_cursor_and_a_rate_limit_is_waited_out_or_named(ws, hub):
    shop = hub.repository("acme/shop", with_git=False)
    for n in range(101):
        shop.open_issue(f"Issue {n}")
    shop.issues[101].comment("bo", "Last")
    shop.issues[1].comment("bo", "First")
    source, token, head = f"{hub.url}/acme/shop", hub.personal_token("bo"), ws.head
    hub.refusing_once[LIST] = Refusal(403, "You have exceeded a secondary rate limit", {"Retry-After": "0"})
    tally = load(ws, source, token=token, dry_run=True)
    assert (tally["created"], tally["comments"]) == (101, 2) and len(hub.calls) == 7

    used_up = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 1800)}
    hub.refusing_once[LIST] = Refusal(403, "API rate limit exceeded", used_up)
    with pytest.raises(Busy, match=r"rate limit is reached until .* nothing was imported"):
        load(ws, source, token=token)
    assert ws.head == head
