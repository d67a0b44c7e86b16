"""A release lists everything that it would ship, and flags what has not passed its definition of done."""

import subprocess
from unittest import mock

import pytest

from mustered.cli import output
from mustered.files.mentions import mentions
from tests.support.checks import set_commands
from tests.support.hosted import Hosted
from tests.support.pages import signed_in, words

UNASKED = "its owner, pm, has not checked it and asked for its release"
BY_HAND = "1 commit was pushed or merged by hand"


def ships(ws, release):
    return ws.do("get_pull_request", ref=release["approval"])["ships"]


def flags(found):
    return {item["ref"]: item["flags"] for item in found["items"]}


def asked_by_its_owner(project, issue, **arguments):
    with project.run("pm", issue) as pm:
        return pm.open_release(**arguments)


def test_every_door_names_the_other_issue_that_would_ship_and_the_commit_of_no_item(project):
    ws = project.ws
    ready, early = project.merged(path="a.py"), project.merged(path="b.py", title="Half of it")
    issue, other = (ws.get(task)["parent"] for task in (ready, early))
    rest = project.task(parent=other)
    project.push_by_hand("develop", "c.py", "x", "Tweak the cache")
    release = asked_by_its_owner(project, issue)
    found = release["ships"]
    assert [(item["ref"], item["parent"]) for item in found["items"]] == [
        (issue, None),
        (ready, issue),
        (other, None),
        (early, other),
    ]
    assert (flags(found)[issue], flags(found)[other]) == ([], [f"it has open tasks: {rest}", UNASKED])
    assert [commit["subject"] for commit in found["commits"]] == ["Tweak the cache"]
    assert found == ships(ws, release) == ws.do("get_code", ref=issue)["ships"]
    shown = [ws.get(release["approval"])["description"], ws.cli("pr", "show", issue).stdout]
    shown.append(ws.cli("pr", "release", issue).stderr)
    with mock.patch.object(output, "has_terminal", return_value=True):
        asked = ws.cli("pr", "merge", issue, input="n\n", code=1)
    assert "Merge it into main, with 3 items that have not passed?" in asked.stderr
    shown.append(asked.stdout)
    with Hosted(ws) as server, signed_in(server) as browser:
        shown += [words(browser.get(page).text) for page in (f"/items/{issue}", f"/items/{issue}/pulls/3")]
    for text in shown:
        assert all(part in text for part in ("2 issues, 2 tasks and 1 commit", "Half of it", "Tweak the", UNASKED))


def test_the_list_follows_the_branch_and_the_board_and_keeps_what_people_wrote_around_it(project):
    ws = project.ws
    issue = ws.get(project.merged())["parent"]
    release = asked_by_its_owner(project, issue, notes="Checked on staging.")
    task = release["approval"]
    ws.update(task, description=f"{ws.get(task)['description']}\n\nNot before Monday.")
    late, more = ws.new("Late", description="- [ ] It is fast\n- [x] It works"), project.task(parent=issue)
    project.push_by_hand("develop", "late.py", "x", f"Start {late}")
    project.push_by_hand("develop", "more.py", "x", f"Fixes {more}"), project.look()
    now = flags(ships(ws, release))
    assert now[late] == [UNASKED, "1 acceptance criterion is not ticked", BY_HAND]
    assert (now[issue], now[more]) == (["it has changed since its owner, pm, asked for its release"], [BY_HAND])
    ws.drain(), ws.chore("code.repository_watch")
    ws.move(late, "done"), ws.chore("code.repository_watch")
    text, head = ws.get(task)["description"], ws.head
    assert f"- {late} `Late` **Not passed:** {BY_HAND}." in text
    assert [text.count(part) for part in ("What would ship", project.tip("develop")[:10], "staging", "Monday")] == [
        1
    ] * 4
    project.look()
    assert (ws.head, ws.queued()) == (head, [])


def test_a_release_that_someone_else_asked_for_or_that_was_turned_down_is_flagged(project):
    ws = project.ws
    first, second = (ws.get(project.merged(path=path))["parent"] for path in "ab")
    assert flags(ws.do("open_release", ref=first)["ships"])[first] == [UNASKED]
    ws.do("close_pull_request", ref=first)
    found = asked_by_its_owner(project, second)["ships"]
    assert flags(found)[first] == ["its own release, number 3, was closed unmerged", UNASKED]


def test_work_that_was_merged_or_reverted_by_hand_is_flagged(project):
    ws, person = project.ws, project.person
    undone = project.merged(path="a.py")
    merged, _ = project.built(path="b.py")
    person.git("fetch", "-q"), person.git("switch", "-q", "develop")
    person.git("revert", "--no-edit", "HEAD^2"), person.git("merge", "-q", "--no-edit", f"origin/task/{merged}")
    person.git("push", "-q")
    found = ws.do("open_release", ref=ws.get(undone)["parent"])["ships"]
    assert f"commit {person.git('rev-parse', 'HEAD^')[:10]} reverts it by hand" in flags(found)[undone]
    assert (flags(found)[merged], found["commits"]) == (["2 commits were pushed or merged by hand"], [])


def test_what_a_release_by_hand_squashed_into_production_is_not_listed_again(project):
    ws, person, old, new = project.ws, project.person, project.ws.new(), project.ws.new()
    project.push_by_hand("develop", "old.py", "x", f"Build {old}")
    person.git("switch", "-q", "main"), person.git("merge", "-q", "--squash", "develop"), person.commit("Release")
    person.git("push", "-q", "origin", "main")
    project.push_by_hand("develop", "new.py", "x", f"Build {new}")
    assert list(flags(ws.do("open_release", ref=new)["ships"])) == [new]


def test_a_landing_passes_with_its_checks_and_not_without(project):
    ws, unchecked = project.ws, project.merged(path="a.py")
    set_commands(project, "true", unsandboxed=True)
    checked = project.merged(path="b.py")
    found = flags(ws.do("open_release", ref=ws.get(checked)["parent"])["ships"])
    assert (found[unchecked], found[checked]) == (["it landed unchecked"], [])


def test_titles_and_subjects_stay_text(project):
    ws = project.ws
    issue = ws.new("`` @bo <!-- [x](y)")
    project.push_by_hand("develop", "a.py", "x", f"Start {issue}")
    project.push_by_hand("develop", "b.py", "x", r"Tell @bo \1 `")
    task = ws.do("open_release", ref=ws.new())["approval"]
    project.push_by_hand("develop", "c.py", "x", "@bo"), project.look()
    text = ws.get(task)["description"]
    assert "``` `` @bo <!-- [x](y) ```" in text and r"`` Tell @bo \1 ` ``" in text
    assert mentions(text) == set()


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_on_github_the_body_lists_just_what_is_new_however_it_merges(on_github, shop, method):
    project, ws, shop.merge_methods = on_github, on_github.ws, (method,)
    earlier = ws.get(project.merged(path="old.py"))["parent"]
    shop.merge(ws.do("open_release", ref=earlier)["number"], by="ana"), project.look()
    task, _ = project.built(path="new.py")
    shop.add_check(shop.commit(f"task/{task}", {"more.py": "x"}), "tests", "success"), project.look()
    shop.merge(ws.do("get_pull_request", ref=task)["number"], by="ana"), project.look()
    ws.move(task, "done")
    release = asked_by_its_owner(project, issue := ws.get(task)["parent"], notes="Notes")
    assert (flags(release["ships"]), release["ships"]["commits"]) == ({issue: [], task: []}, [])
    hosted = shop.pulls[release["number"]]
    hosted.body = hosted.body.replace("\n", "\r\n") + "\r\nAna's remark"
    late = shop.commit("develop", {"late.py": "x"})
    project.look()
    assert [hosted.body.count(part) for part in (f"- {task} ", f"`{late[:10]}`", "Notes", "remark")] == [1] * 4
    assert earlier not in hosted.body


def test_a_long_list_is_cut_in_writing_and_for_agents(project):
    ws, issue, tip = project.ws, project.ws.new(), project.tip("develop")
    commits = "".join(
        f"commit refs/heads/develop\ncommitter A <a@example.com> {n} +0000\ndata <<END\n{message}\nEND\n"
        + f"from {tip}\n" * (n == 0)
        for n, message in enumerate([f"Start {issue}", *["Tweak"] * 300])
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.origin.path, input=commits.encode(), check=True)
    release = asked_by_its_owner(project, issue)
    assert (len(release["ships"]["commits"]), release["ships"]["commit_count"]) == (50, 300)
    assert len(ships(ws, release)["commits"]) == 300
    project.look()
    assert "…and 200 more of the commits" in ws.get(release["approval"])["description"]
