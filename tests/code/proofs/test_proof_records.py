"""The record of a landing on the board: what shows it, and what may change it."""

from dataclasses import replace

import pytest

from mustered.code.proofs import records
from mustered.model.checks import Result
from mustered.model.errors import Forbidden, Refused
from mustered.store.session import DAEMON
from mustered.store.transaction import Transaction
from tests.support.proofs import check, forge, land, path_of, proof_of


def record(ws, proof):
    Transaction.run(ws.workspace, DAEMON, lambda tx: records.record(tx, proof))


def test_a_clone_with_no_state_shows_the_proof_on_the_task_its_issue_and_the_timeline(project, tmp_path):
    check(project.ws, "echo a log line", setup="true")
    ref, after = land(project), project.tip("develop")
    clone, line = project.ws.clone(tmp_path / "other"), f"landed on develop as {after[:10]}: 1 check passed"
    issue = clone.get(ref)["parent"]
    assert (clone.get(ref)["proofs"], clone.get(issue)["plan"][0]["proof"]) == ([line], line)
    assert all(f"{ref} {line}" in clone.cli("show", each).stdout for each in (ref, issue))
    assert f"mustered: {ref} {line}" in clone.story(ref=issue)
    shown = clone.cli("proof", issue).stdout
    assert all(part in shown for part in (after, "echo a log line", "reviewer:      ana"))
    project.ws.cli("export", "site", "-o", str(tmp_path / "site"))
    assert line in (tmp_path / "site" / f"{issue}.html").read_text()


def test_the_owner_is_briefed_on_each_tasks_proof_and_on_those_with_none(project):
    ws, unchecked = project.ws, land(project)
    issue = ws.get(unchecked)["parent"]
    flaky, by_hand = project.task(parent=issue), project.task(parent=issue)
    proof = proof_of(ws, unchecked)
    check(ws, "true"), land(project, flaky), ws.move(by_hand, "done")
    passed = proof_of(ws, flaky)
    results = (replace(passed.checks.results[0], result=Result.FLAKY, log="a long log"),)
    record(ws, replace(passed, after="f" * 40, pull=9, checks=replace(passed.checks, results=results)))
    text = ws.do("get_briefing", ref=issue, handle="pm")["briefing"]
    assert f"No proof, so Mustered landed no code for: {by_hand}\n" in text
    assert f"{unchecked} landed on develop as {proof.after[:10]}: unchecked; approved by ana" in text
    assert f"{flaky} landed on develop as ffffffffff: 1 check passed, 1 flaky; flaky: true" in text
    assert "a long log" not in ws.git("log", "-p", "--", "proofs")


def test_recording_again_changes_nothing_and_a_moved_item_keeps_its_proof(project):
    ws, ref = project.ws, land(project, project.ws.new())
    proof, head = proof_of(ws, ref), ws.head
    record(ws, replace(proof, landed="2030-01-01T00:00:00Z"))
    assert ws.head == head
    ws.do("create_board", key="OPS", name="Ops")
    old, moved = ws.file(ref), "OPS-1"
    ws.write(f"boards/OPS/items/0000/{old.name.replace(ref, moved)}", old.read_bytes())
    old.unlink(), ws.commit(), ws.tick()
    assert [(each["ref"], each["path"]) for each in ws.json("proof", moved)["records"]] == [(moved, path_of(proof))]
    assert ws.json("verify", moved)["holds"]


@pytest.mark.parametrize(
    "taken",
    [("proofs", "A file of ours\n"), (".gitattributes", "proofs/** filter=git-crypt\n")],
    ids=["file", "filter"],
)
def test_a_repository_that_has_its_own_use_for_the_name_keeps_it(project, taken):
    ws = project.ws
    ws.write(*taken), ws.commit()
    ref = land(project)
    assert ws.json("proof", ref)["records"][0]["path"].startswith("mustered-proofs/")
    assert (ws.git("show", f"HEAD:{taken[0]}"), ws.json("verify", ref)["holds"]) == (taken[1].strip(), True)


def test_an_edited_proof_is_a_problem_and_shows_as_it_was_written(project):
    ws, ref = project.ws, land(project)
    shown, path = ws.get(ref)["proofs"], path_of(proof_of(ws, ref))
    ws.replace(path, "checks: unchecked", "checks: ['passed in 1.0 s: make test']"), ws.commit(), ws.tick()
    assert ([problem["path"] for problem in ws.problems()], ws.get(ref)["proofs"]) == ([path], shown)
    assert "typed or edited by hand" in ws.cli("check", code=1).output
    assert f"ana: {ref} {path} cannot be read: the proof of a landing was typed or edited by hand" in ws.story(ref=ref)
    ws.do("undo")
    assert (ws.problems(), ws.json("verify", ref)["holds"]) == ([], True)


def test_a_typed_record_merges_and_closes_nothing(project):
    ws, real = project.ws, proof_of(project.ws, land(project))
    ref, commit = project.built()
    tip = project.tip("develop")
    forge(ws, real, item_id=ws.get(ref)["name"][-6:], ref=ref, pull=2, head=commit, after=commit, commit=commit)
    ws.tick(), project.look()
    assert (project.tip("develop"), ws.get(ref)["status"]) == (tip, "review")
    assert ws.do("get_pull_request", ref=ref)["state"] == "open"


def test_no_undo_takes_the_record_of_a_landing_away(project):
    ws, ref = project.ws, land(project)
    with pytest.raises(Refused, match="records a landing"):
        ws.do("undo", commit=ws.git("log", "-1", "--format=%H", "--", "proofs"))
    assert ws.get(ref)["proofs"]


def test_an_agents_proposal_cannot_alter_or_add_a_proof(project):
    ws, proof = project.ws, proof_of(project.ws, land(project))
    ws.say(proof.ref, by="dev")
    dev = ws.git("log", "-1", "--format=%an <%ae>")
    for name, changes in {"altered": {"reviewer": "lead"}, "added": {"after": "f" * 40}}.items():
        ws.git("switch", "-qc", f"mustered-proposal/{name}"), forge(ws, proof, author=dev, **changes)
        ws.git("switch", "-q", "main")
        (objection,) = ws.do("review", range=f"mustered-proposal/{name}")["not_allowed"]
        assert (objection["author"], "the proof of a landing" in objection["reason"]) == ("dev", True)
        with pytest.raises(Forbidden, match="only a landing writes"):
            ws.do("accept_proposal", name=name)


def test_landings_on_two_branches_of_the_board_merge_in_plain_git(project):
    ws, ref = project.ws, land(project)
    proof = proof_of(ws, ref)
    ws.git("branch", "side"), record(ws, replace(proof, after="a" * 40))
    ws.git("switch", "-q", "side"), record(ws, replace(proof, after="b" * 40))
    ws.git("switch", "-q", "main"), ws.git("merge", "-q", "--no-edit", "side")
    assert (len(ws.get(ref)["proofs"]), ws.problems()) == (3, [])


def test_a_secret_in_a_command_stays_out_of_the_record(project):
    ws = project.ws
    check(ws, "true sk-live-0123456789abcdef")
    ws.do("add_provider", name="llm", kind="openai", key="sk-live-0123456789abcdef")
    ref = land(project)
    assert "0123456789abcdef" not in ws.git("log", "-p", "--", "proofs")
    assert ws.json("verify", ref)["holds"]
