"""Reviewing a branch, and proposals."""

import shutil

import pytest
from markdown_it import MarkdownIt

from mustered.model.errors import Conflict, Forbidden, NotFound
from tests.support.coroutines import run


@pytest.fixture
def branch(led):
    """Bo's branch moves, closes, files and edits, while main has taken the number that he used."""
    led.add("bo")
    task, blocker = led.new("Table", skill="db", description="Old line"), led.new("Blocker", assignee="bo")
    led.new("Waiting", skill="qa", blocked_by=[blocker])
    led.git("switch", "-qc", "change")
    led.update(task, by="bo", status="review", description="New line")
    led.move(blocker, "done", by="bo")
    led.new("From the branch", by="bo")
    led.write("boards/WEB/plain.md", "# Plain file\n\nIts text")
    led.replace("members/bo.md", "role: member", "role: owner")
    led.replace("boards/WEB/board.md", "name: Backlog", "name: Icebox")
    led.write("guidelines/organization.md", "Anything goes\n")
    led.write(".github/workflows/x.yml", "on: push")
    led.commit(author="Bo <bo@example.com>")
    led.git("switch", "-q", "main")
    (led.path / ".git/mustered/numbers.json").unlink()
    led.new("On main", status="backlog")
    led.drain()
    return led


def test_review_tells_the_change_in_the_boards_words_and_writes_nothing(branch):
    head = branch.head
    text = branch.cli("review", "main..change").stdout
    assert branch.cli("review", "change").stdout == text
    for words in (
        *("WEB-1 Todo → Review", "-Old line\n      +New line", "bo role: member → owner", "name: Backlog → Icebox"),
        *(
            "organization edited the guidelines",
            "+Anything goes",
            "filed “Plain file”",
            ".github/workflows/x.yml created",
        ),
    ):
        assert words in text
    assert (branch.head, branch.git("status", "--porcelain"), branch.queued(), branch.new()) == (head, "", [], "WEB-5")


def test_review_predicts_what_merging_really_sets_off(branch):
    review = branch.json("review", "main..change")
    assert review["renumbered"] == [{"old": "WEB-4", "new": "WEB-6", "title": "From the branch"}]
    assert review["unblocked"] == ["WEB-3"]
    assert {(r["ref"], r["assignee"]) for r in review["routed"]} == {
        ("WEB-1", "lead"),
        ("WEB-5", "pm"),
        ("WEB-6", "pm"),
    }
    branch.git("merge", "-q", "--no-edit", "change")
    assert sorted(branch.queued()) == sorted((wake["agent"], wake["ref"]) for wake in review["wakes"])
    assert len(review["wakes"]) == 4
    assert all(branch.get(r["ref"])["assignee"] == r["assignee"] for r in review["routed"])


def test_review_names_what_the_authors_role_would_not_allow(branch):
    found = branch.json("review", "main..change")["not_allowed"]
    assert sorted(objection["change"].split()[0] for objection in found) == [
        ".github/workflows/x.yml",
        "WEB",
        "bo",
        "organization",
    ]
    assert {objection["author"] for objection in found} == {"bo"}


def test_review_names_an_agent_approving_itself_and_a_stranger(led):
    ref = led.new(skill="db")
    led.git("switch", "-qc", "change")
    led.hand_edit(ref, status="done", author="Dev <dev@members.mustered.invalid>")
    led.write("boards/WEB/spam.md", "# Spam"), led.commit(author="X <x@example.org>")
    assert [objection["reason"] for objection in led.json("review", "main")["not_allowed"]] == [
        "dev cannot approve WEB-1 without a review",
        "x@example.org is not a member",
    ]


@pytest.mark.parametrize("fields", [{"labels": "[a"}, {"title": "Theirs"}, {"blocked_by": "WEB-2"}])
def test_review_exits_1_on_a_problem_or_conflict_that_merging_would_add(led, fields):
    ref, other, old = led.new(), led.new(), led.new()
    led.hand_edit(old, status="typo")
    led.git("switch", "-qc", "change")
    led.say(ref)
    led.cli("review", "main..HEAD")
    led.hand_edit(ref, **fields)
    led.git("switch", "-q", "main")
    led.update(ref, title="Ours"), led.do("link_items", ref=other, blocked_by=[ref])
    assert led.cli("review", "main..change", code=1).stdout.startswith("Problems")


def test_in_markdown_users_text_stays_text(led):
    led.git("switch", "-qc", "change")
    led.new("<img src=x> [a](https://b.example) @everyone **x** #1", description="```\n# Heading\n<script>")
    markdown = led.cli("review", "main..change", "--markdown").stdout
    html = MarkdownIt("commonmark").render(markdown)
    assert not any(markup in html for markup in ("<img", "<a ", "<strong", "<script", "<h1", "@everyone", "#1"))
    assert '<code class="language-diff">+```\n+# Heading' in html


def test_an_agent_proposes_guidelines_and_only_a_person_with_the_role_accepts(led):
    led.add("bo")
    head = led.head
    assert "--propose" in led.cli("guidelines", "edit", "WEB", "-b", "Ship daily", "--as", "lead", code=1).stderr
    name = led.cli("guidelines", "edit", "WEB", "-b", "Ship daily", "--as", "lead", "--propose").stdout.strip()
    assert (led.head, [(p["name"], p["author"]) for p in led.json("proposal", "list")["items"]]) == (
        head,
        [(name, "lead")],
    )
    assert "+Ship daily" in led.cli("proposal", "show", name).stdout
    for who in ("lead", "bo"):
        for action in ("accept_proposal", "reject_proposal"):
            with pytest.raises(Forbidden):
                led.do(action, by=who, name=name)
    led.cli("proposal", "accept", name)
    assert (led.do("get_board")["guidelines"], led.do("list_proposals")["items"]) == ("Ship daily", [])
    assert [led.events()[-1][key] for key in ("actor", "merged_by")] == ["lead", "ana"]
    assert (led.git("branch", "--format=%(refname:short)"), led.git("status", "--porcelain")) == ("main", "")


def test_a_proposed_item_is_routed_only_when_accepted_and_keeps_its_number(led):
    name = led.do("create_item", by="dev", title="Proposed", propose=True)["proposal"]
    assert (led.queued(), led.new(status="backlog")) == ([], "WEB-2")
    led.do("accept_proposal", name=name)
    assert (led.get("WEB-1")["title"], led.queued()) == ("Proposed", [("pm", "WEB-1")])


def test_a_proposal_that_conflicts_or_has_moved_is_not_accepted(led):
    ref = led.new()
    name = led.update(ref, by="dev", title="Proposed", propose=True)["proposal"]
    with pytest.raises(Conflict, match="since you reviewed"):
        led.do("accept_proposal", name=name, commit="0123abc")
    led.update(ref, title="Meanwhile")
    with pytest.raises(Conflict, match="title"):
        led.do("accept_proposal", name=name)
    led.cli("proposal", "reject", name)
    with pytest.raises(NotFound):
        led.do("get_proposal", name=name)
    assert led.get(ref)["title"] == "Meanwhile"


def test_hand_made_proposal_branches_on_the_remote_are_handled_too(team):
    for name in ("good", "bad/idea"):
        team.bo.git("switch", "-qc", f"mustered-proposal/{name}", "main")
        team.bo.write("boards/WEB/idea.md", f"# {name}"), team.bo.commit()
        team.bo.git("push", "-q", "origin", "HEAD")
    team.ana.do("sync")
    assert {(p["name"], p["remote"]) for p in team.ana.do("list_proposals")["items"]} == {
        ("good", "origin"),
        ("bad/idea", "origin"),
    }
    team.ana.do("accept_proposal", name="good"), team.ana.do("reject_proposal", name="bad/idea")
    assert (team.ana.get("WEB-1")["created_by"], team.ana.do("list_proposals")["items"]) == ("bo", [])
    assert "bad" not in team.remote.git("for-each-ref", "--format=%(refname)")


def test_rest_and_mcp_propose_review_undo_and_read_the_past(served, ws):
    async def propose():
        async with served.mcp("lead") as lead:
            assert (await lead.set_playbook(skill="review", text="Be kind"))["error"]["code"] == "forbidden"
            return (await lead.set_playbook(skill="review", text="Be kind", propose=True))["proposal"]

    name, ana, before = run(propose()), served.http("ana"), ws.head
    assert served.http("dev").post("/api/members", json={"handle": "x", "propose": True}).json()["proposal"]
    assert "+Be kind" in ana.get(f"/api/proposals/{name}").json()["review"]["changes"][0]["diff"]
    assert ana.get("/api/review", params={"range": f"main..mustered-proposal/{name}"}).json()["problems"] == []
    assert ana.post(f"/api/proposals/{name}/accept").status_code == 200
    assert ana.post("/api/undo").json()["changes"] == ["review edited the playbook"]
    ana.post("/api/items", json={"title": "x"})
    assert ana.get("/api/items", params={"at": before}).json()["total"] == 0


SMUGGLED = {
    "a role": lambda ws: ws.write("members/eve.md", "---\nrole: owner\n---\n"),
    "a deleted comment": lambda ws: (
        shutil.copy(ws.file("WEB-1"), ws.file("WEB-1").with_suffix(".deleted")),
        shutil.rmtree(ws.file("WEB-1").with_suffix("")),
    ),
    "a forged comment": lambda ws: ws.write(ws.file("WEB-1").with_suffix("") / "20270101T010000Z-ana.abcdef.md", "Yes"),
    "authorship": lambda ws: ws.type("WEB-1", created_by="bo"),
}


@pytest.mark.parametrize("what", SMUGGLED)
def test_a_member_cannot_accept_what_their_role_forbids(ws, what):
    ws.add("bo"), ws.say(ws.new())
    ws.git("switch", "-qc", "mustered-proposal/x")
    SMUGGLED[what](ws), ws.commit(author="Bo <bo@example.com>")
    ws.git("switch", "-q", "main")
    assert ws.do("get_proposal", name="x")["review"]["not_allowed"]
    with pytest.raises(Forbidden):
        ws.do("accept_proposal", by="bo", name="x")


def test_a_proposal_is_judged_by_what_merging_it_really_changes(ws):
    ws.add("bo"), ws.do("update_member", handle="bo", role="owner"), ws.do("update_member", handle="bo", role="member")
    ws.git("switch", "-qc", "mustered-proposal/x", "main~")
    ws.git("cherry-pick", "main", env={"GIT_COMMITTER_NAME": "Bo"}), ws.git("revert", "--no-edit", "HEAD")
    ws.new(), ws.git("switch", "-q", "main")
    with pytest.raises(Forbidden, match="only owners"):
        ws.do("accept_proposal", by="bo", name="x")


def test_a_remote_proposal_that_has_moved_is_not_deleted_and_a_squashed_one_is_not_listed(team):
    team.bo.git("switch", "-qc", "mustered-proposal/x")
    team.bo.new(), team.bo.git("push", "-q", "origin", "HEAD"), team.ana.do("sync")
    team.bo.new(), team.bo.git("push", "-q", "origin", "HEAD")
    with pytest.raises(Conflict, match="has changed"):
        team.ana.do("reject_proposal", name="x")
    team.ana.do("sync"), team.ana.git("merge", "-q", "--squash", "origin/mustered-proposal/x"), team.ana.commit()
    assert team.ana.do("list_proposals")["items"] == []
