"""What Home lists, on REST and in a terminal."""

import pytest

from mustered.model.errors import Conflict
from mustered.store.session import DAEMON, Session
from mustered.store.state import runs
from tests.support import chat, routines
from tests.support.clone import Clone
from tests.support.needs import end_badly, failed, for_review, with_code
from tests.support.project import Project

NEEDS = ("approvals", "questions", "plans", "reviews", "releases", "proposals", "held", "other_notices")


def needs(ws, by=None):
    """As (kind, ref). The overview and the count agree with them."""
    ws.tick()
    listed, home = ws.do("list_needs", by=by), ws.do("get_overview", by=by)
    assert listed["total"] == len(listed["items"]) == home["needs_total"] == sum(len(home[name]) for name in NEEDS)
    return [(each["kind"], each["ref"]) for each in listed["items"]]


def failures(ws):
    ws.tick()
    return [(each["ref"] or each["routine"], each["cause"]) for each in ws.do("get_overview")["failed"]]


def test_a_review_and_a_release_are_listed_once_for_their_person_until_they_are_decided(led, tmp_path):
    project = with_code(led, tmp_path)
    ref, other = for_review(project, "Greet"), for_review(project, "Wave", reviewer="lead")
    led.wait(hours=5), led.chore("code.reviews.review_reminders")
    assert (needs(led), needs(led, "bo")) == ([("review", ref)], [])
    assert led.do("get_inbox")["notices_total"] > 0
    home = led.do("get_overview")
    assert (home["reviews"][0]["size"], [pull["refs"] for pull in home["pulls"]]) == (
        {"files": 1, "added": 2, "removed": 0},
        [[other]],
    )
    assert f"review\t{ref}\tGreet · 1 file +2 -0" in led.cli("home").stdout
    assert led.cli("home", "--needs").stdout == f"review\t{ref}\tGreet\n"

    led.do("merge_pull_request", ref=ref, commit=project.tip(f"task/{ref}")), led.move(ref, "done")
    release = led.do("open_release", ref=ref, approver="bo")
    assert [need for need in needs(led, "bo") if need[1] in (ref, release["approval"])] == [("release", ref)]
    led.update(release["approval"], assignee="ana")  # Its task gives no right to merge.
    assert ("release", ref) not in needs(led)
    led.do("merge_pull_request", by="bo", ref=ref, commit=release["commit"])
    assert ("release", ref) not in needs(led, "bo")


def test_a_review_is_still_shown_where_github_is_disconnected_or_its_item_has_left_the_board(led, hub, shop, tmp_path):
    hub.connect(led), led.add("bo")
    led.do("set_repository", board="WEB", url=shop.url, development="develop")
    origin = Clone(shop.path)
    ref = for_review(Project(led, origin, origin.clone(tmp_path / "app")), "Greet")
    led.do("disconnect_github", yes=True), led.do("create_board", key="OPS")
    path = led.get(ref)["path"]
    assert [each["size"]["added"] for each in led.do("get_overview")["reviews"]] == [2]
    led.write(path.replace("WEB", "OPS"), (led.path / path).read_text()), (led.path / path).unlink(), led.commit()
    assert [(each["ref"], each["size"]["added"]) for each in led.do("get_overview")["reviews"]] == [("OPS-1", 2)]


def test_a_held_run_stands_for_its_alert_and_one_notice_is_dismissed_alone(led):
    chat.connect(led, "dev")
    ref = led.new(assignee="dev")
    led.work("dev"), led.wait(hours=1), led.tick()
    assert (needs(led), len(led.alerts()), failures(led)) == ([("held", ref)], 1, [])
    versions = [led.do("list_needs")["version"]]
    led.say(other := led.new(), "@ana one", by="pm"), led.say(other, "@ana two", by="pm")
    assert needs(led) == [("held", ref), ("notice", other), ("notice", other)]
    versions.append(led.do("list_needs", limit=1)["version"])
    led.do("read_notices", only=led.do("get_overview")["other_notices"][0]["id"])
    assert [notice["text"][-3:] for notice in led.do("get_overview")["other_notices"]] == ["one"]
    assert len({*versions, led.do("list_needs")["version"]}) == 3


def test_an_answer_is_refused_where_the_question_has_changed(led):
    asked = led.do("ask", by="pm", ref=led.new(), question="Drop the test data?", choices=["Yes", "No"])
    shown = led.do("get_overview")["questions"][0]
    led.update(asked["ref"], by="pm", title="Drop the live data?")
    with pytest.raises(Conflict, match="has changed since you read it"):
        led.do("answer", ref=shown["ref"], body=shown["choices"][0]["text"], version=shown["version"])
    led.do("answer", ref=shown["ref"], body="No", version=led.get(shown["ref"])["version"])
    assert needs(led) == []


def test_a_failed_run_is_listed_until_its_work_goes_on_or_is_not_wanted(led):
    chat.connect(led, "dev"), chat.connect(led, "qa"), chat.connect(led), routines.add(led, agent="qa")
    spent, passed_on, closed = (failed(led, "dev", title) for title in ("Spent", "Passed on", "Closed"))
    retried = failed(led, "dev", "Retried", "It crashed.")
    led.do("run_routine", name="digest"), end_badly(led, led.work("qa")["run"]["id"], "No data.")
    led.do("send_message", text="Hello"), end_badly(led, led.work("pm")["run"]["id"], "Private.")
    led.update(passed_on, assignee="ana"), led.move(closed, "done")
    assert failures(led) == [("digest", "No data."), (retried, "It crashed."), (spent, "It used all of its steps.")]
    home = led.do("get_overview")
    assert ([bool(each["retry"]) for each in home["failed"]], home["queued_total"]) == ([False, True, False], 0)
    assert f"mustered run start {spent}" in led.cli("home").stdout

    routines.follow(led), routines.fire(led, "Done.", agent="qa")
    for ref in (spent, retried):
        led.do("start_run", ref=ref), routines.answer(led, "Done.")
    assert failures(led) == []


def test_failed_checks_are_listed_until_another_commit_comes(led, tmp_path):
    project = with_code(led, tmp_path)
    led.do("set_sandbox", engine="off")
    led.do("set_checks", board="WEB", checks=["! grep -s two bad"], unsandboxed=True)
    ref = for_review(project, "Greet", reviewer="lead", path="bad")
    led.do("check_pull_request", ref=ref)
    home = led.do("get_overview")
    assert (failures(led), home["pulls"]) == ([(ref, "1 check failed: ! grep -s two bad")], [])
    assert ("two" in home["failed"][0]["log"], home["failed"][0]["may_check_again"]) == (True, True)
    project.push_by_hand(f"task/{ref}", "bad", "one\n"), led.do("fetch_repository", board="WEB")
    assert (failures(led), led.do("get_overview")["pulls_total"]) == ([], 1)


def test_spend_is_set_against_each_cap_and_the_queue_says_which_one_holds_it(led):
    led.do("set_limits", limits=["daily_dollars=10", "agent_daily_dollars=4", "agent_daily_runs=4"])
    for agent, cost in (("dev", 9.0), ("qa", 1.0), ("qa", None), ("dev", 5.0)):
        chat.connect(led, agent), led.new(assignee=agent)
        run = led.work(agent)["run"]["id"]
        led.do("end_run", by=agent)
        with Session.open(led.workspace, DAEMON) as session:
            runs.update(session.state, run, cost=cost, tokens=1000)
        led.wait(days=2 * (cost == 9)), led.drain()
    led.new("Next", assignee="dev"), led.tick()
    home = led.do("get_overview")
    assert [(cap["name"], cap["used"], cap["share"]) for cap in home["caps"]][::2] == [
        ("daily_dollars", 6, 0.6),
        ("daily_runs", 3, 0.03),
    ]
    shares = [(each["agent"], [cap["share"] for cap in each["caps"][::2]]) for each in home["agents"]]
    assert (shares, home["week"]["dollars"]) == ([("dev", [1, 0.25]), ("qa", [0.25, 0.5])], 15)
    unsure = [line.split()[1] for line in led.cli("home").stdout.splitlines() if "cost of 1 run is unknown" in line]
    assert unsure == ["everyone", "qa"]
    assert [run["waits"]["page"] for run in home["queued"] if run["title"] == "Next"] == ["/settings/limits"]
