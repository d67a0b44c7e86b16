"""What each role is told at each moment."""

import pytest

from mustered.runs import briefing, queue
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs


def parts(ws, agent, ref):
    with Session.open(ws.workspace, DAEMON) as session:
        member, item = session.view.agent(agent), session.view.item(ref)
        run = queue.waiting_run(session, member.id, item.id) or queue.new_run(session, member, item)
        return briefing.parts(session, member, item, run, ("http://board.example", "a-token"))


def told(ws, agent, ref):
    return ws.do("get_briefing", handle=agent, ref=ref)["briefing"]


def among(text, *words):
    return [word for word in words if word in text]


def test_what_is_stable_comes_first_in_order_of_precedence_and_is_the_same_for_the_next_task(ws):
    ws.do("set_value", key="staging_url", value="https://staging.example")
    first = ws.new("Add the table", parent=ws.new("Accounts", description="People sign up"), skill="db")
    second = ws.new("Mend the form", skill="frontend", description="long " * 20_000)
    one, other = parts(ws, "dev", first), parts(ws, "dev", second)
    assert one.stable == other.stable
    assert among(one.stable, "WEB-", "a-token", "board.example") == []
    order = ["Hard limits:", "From need to release", "How we work", "lead (agent): architecture, review"]
    order += ["staging_url: https://staging.example", "finish_task", "Playbook: db", "People sign up"]
    places = [(one.stable + one.changing).index(words) for words in [*order, "WEB-2: Add the table", "a-token"]]
    assert places == sorted(places)


def test_builder_reviewer_and_tester_hear_the_issues_comments_its_answers_and_what_came_before(ws):
    issue = ws.new("Export")
    design = ws.new("Design it", parent=issue, skill="architecture")
    build = ws.new("Build it", parent=issue, skill="backend", blocked_by=[design])
    test = ws.new("Test it", parent=issue, skill="qa", blocked_by=[build])
    ws.say(ws.do("ask", by="lead", ref=design, question="Which separator?")["ref"], "A semicolon")
    ws.say(design, "Stream the rows", by="lead"), ws.say(design, "Done", by="lead"), ws.move(design, "done", by="lead")
    ws.say(issue, "It must also export archived rows")
    heard = ["> It must also export archived rows", "> Which separator?", "> A semicolon", "> Stream the rows"]
    assert among(told(ws, "dev", build), *heard) == heard
    ws.say(build, "Try GET /export", by="dev"), ws.move(build, "review", by="dev")
    assert among(told(ws, "lead", build), *heard, "> Try GET") == [*heard, "> Try GET"]
    ws.say(build, "And a header line"), ws.move(build, "done", by="lead")
    heard += ["> Try GET /export", "> And a header line"]
    assert among(told(ws, "qa", test), *heard, "- blocked by:") == heard
    ws.move(test, "done", by="qa")
    assert among(told(ws, "pm", issue), *heard) == heard


def test_a_fresh_run_gets_the_old_comments_and_a_resumed_one_only_the_news(led):
    issue = led.new("Export", assignee="ana")
    ref = led.new(parent=issue, skill="db")
    led.say(ref, "Early remark")
    first = led.work("dev")["run"]["id"]
    led.say(ref, "My own note", by="dev")
    question = led.do("ask", by="dev", ref=ref, question="Which separator?")["ref"]
    led.do("end_run", by="dev")
    led.say(question, "A semicolon"), led.say(issue, "Late remark"), led.update(issue, description="With a header")
    work = led.work("dev")
    fresh = [
        "commented:\n  > Early remark",
        "My own note",
        "> A semicolon",
        "(new):\n  > Late remark",
        "+With a header",
    ]
    assert among(work["briefing"], *fresh) == fresh
    with Session.open(led.workspace, DAEMON) as session:
        run, last = (runs.get(session.state, each) for each in (work["run"]["id"], first))
        short = briefing.follow_up(session, session.view.agent("dev"), session.view.item(ref), run, last)
    news = ["> A semicolon", "> Late remark", "+With a header"]
    assert among(short, "Early remark", "My own note", "Hard limits", *news) == news


@pytest.mark.parametrize("crowd", ["ana", "pm"])
def test_the_oldest_comments_are_cut_first_and_agents_never_crowd_out_a_person(ws, crowd):
    ref = ws.new(skill="db")
    ws.say(ref, "Keep the old column")
    for n in range(6):
        ws.say(ref, f"Comment{n} " + "word " * 1900, by=crowd)
    text = told(ws, "dev", ref)
    assert among(text, "older comments were left out", "> Comment0", "> Comment5", "Keep the old column") == [
        "older comments were left out",
        "> Comment5",
        *["Keep the old column"] * (crowd == "pm"),
    ]
    assert len(text) <= briefing.BUDGET_CHARS


def test_the_team_is_those_whom_work_can_go_to(ws):
    for n in range(45):
        ws.write(f"members/imported{n}.md", f"---\nname: Imported {n}\n---\n")
        ws.write(f"members/writer{n}.md", "---\nskills: [docs]\n---\n")
    ws.commit()
    text = told(ws, "pm", ws.new())
    assert (text.count("imported"), text.count("(member): docs"), "- ana (owner)" in text) == (0, 5, True)


def test_an_agent_has_a_role_from_its_skills_until_someone_writes_one(ws):
    def role(handle):
        return ws.do("get_member", handle=handle)["description"]

    ws.add("rev", "review", agent=True)
    assert "Do not approve work that you have not read" in (ws.path / "members/rev.md").read_text()
    ws.do("update_member", handle="rev", skills=["docs"], description=role("rev"))
    assert among(role("rev"), "tasks that need docs", "Do not approve work") == ["tasks that need docs"]
    ws.do("update_member", handle="rev", description="Write in French.")
    ws.do("update_member", handle="rev", add_skills=["qa"])
    ws.write("members/tess.md", "---\nrole: agent\nskills: [qa]\n---\n"), ws.commit(), ws.tick()
    assert (role("rev"), role("ana")) == ("Write in French.", "")
    assert "Do not report a check that you did not make" in role("tess")
    assert role("tess") in told(ws, "tess", ws.new(assignee="tess"))
