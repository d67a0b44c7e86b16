"""Holding proofs against the repository, on the server and with nothing but two clones."""

from dataclasses import replace

import pytest

from mustered.model.checks import Result
from mustered.model.errors import Forbidden, Refused
from tests.support.clone import eventually
from tests.support.proofs import check, forge, land, path_of, proof_of, standings

LIKE_MUSTERED = "WEB-2: landed\n\nAction-Id: 88pysarppex2zwd2\n"


@pytest.fixture
def landed(project):
    check(project.ws, "test -f README")
    return land(project)


def elsewhere(project, tmp_path):
    """A stranger's clone of the board, and the option that names their clone of the code."""
    code = project.origin.clone(tmp_path / "code")
    return project.ws.clone(tmp_path / "board", user="stranger"), ("--code", str(code.path))


def test_a_true_proof_holds_on_the_server_and_as_far_as_can_be_known_elsewhere(project, landed, tmp_path):
    issue = project.ws.get(landed)["parent"]
    waiting = project.task(parent=issue)
    found = project.ws.json("verify", issue)
    assert (standings(found), found["without_proof"]) == ({}, [waiting])
    assert [p["about"] for p in found["records"][0]["points"]] == [
        "record",
        "branch",
        "tree",
        "base",
        "review",
        "checks",
    ]
    board, code = elsewhere(project, tmp_path)
    assert standings(board.json("verify", issue, *code)) == {"record": "unknown", "checks": "unknown"}
    assert "--code DIR" in board.cli("verify", issue, code=1).stderr
    assert "has no proof" in project.ws.cli("verify", waiting, code=1).stderr


def test_each_false_statement_in_a_record_is_named(project, landed):
    """The forger has a fitting digest, and a commit that looks like Mustered's."""
    ws, true = project.ws, proof_of(project.ws, landed)
    project.push_by_hand("unmerged", "other.py", "pass\n")
    stray, result = project.tip("unmerged"), true.checks.results[0]
    stray_tree = project.origin.git("rev-parse", f"{stray}^{{tree}}")
    lies = [
        ("branch", {"commit": stray, "tree": stray_tree, "checks": replace(true.checks, tree=stray_tree)}),
        ("branch", {"commit": true.tree}),
        ("tree", {"tree": stray_tree, "checks": replace(true.checks, tree=stray_tree)}),
        ("base", {"base": stray}),
        ("base", {"before": "9" * 40}),
        ("review", {"head": stray}),
        ("review", {"head": true.base}),
        ("checks", {"checks": replace(true.checks, results=(replace(result, command="true"),))}),
        ("checks", {"checks": replace(true.checks, results=(replace(result, result=Result.FAILED),))}),
        ("checks", {"checks": replace(true.checks, tree=stray_tree)}),
    ]
    for about, lie in lies:
        ref = ws.new()
        forge(ws, true, LIKE_MUSTERED, item_id=ws.get(ref)["name"][-6:], ref=ref, **lie)
        found = ws.json("verify", ref, code=1)
        assert standings(found) == {"record": "unknown", about: "mismatch"}, lie
        assert found["message"] == f"Found 1 mismatch: {ref} ({about})"


def test_a_record_that_was_edited_rewritten_or_removed_is_a_mismatch_in_any_clone(project, landed, tmp_path):
    ws, proof = project.ws, proof_of(project.ws, landed)
    board, code = elsewhere(project, tmp_path)
    for touch in (
        lambda: (ws.replace(path_of(proof), "reviewer: ana", "reviewer: lead"), ws.commit()),
        lambda: forge(ws, proof, LIKE_MUSTERED, reviewer="lead"),
        lambda: ((ws.path / path_of(proof)).unlink(), ws.commit()),
    ):
        touch(), board.git("pull", "-q")
        for found in (ws.json("verify", landed, code=1), board.json("verify", landed, *code, code=1)):
            first = found["records"][0]["points"][0]
            assert (first["standing"], f"by ana in {ws.head[:10]}" in first["text"]) == ("mismatch", True)


def test_a_record_that_no_landing_wrote_is_a_mismatch_until_it_is_deleted(project):
    landed = land(project)
    ws, true, ref = project.ws, proof_of(project.ws, landed), project.ws.new()
    copy = replace(true, item_id=ws.get(ref)["name"][-6:], ref=ref)
    ws.write(path_of(copy), "---\nchecks: [\n"), ws.commit()
    assert standings(ws.json("verify", ref, code=1)) == {"record": "mismatch"}
    forge(ws, copy)
    assert "committed by hand" in ws.cli("verify", ref, code=1).stdout
    (ws.path / path_of(copy)).unlink(), ws.commit()
    assert "has no proof" in ws.cli("verify", ref, code=1).stderr


def test_the_server_misses_a_record_that_was_cut_out_of_the_history(project):
    landed = land(project)
    ws = project.ws
    ws.git("reset", "-q", "--hard", ws.git("log", "-1", "--format=%H", "--", "proofs") + "~")
    assert "the board has no record of that" in ws.cli("verify", landed, code=1).stdout


def test_a_force_push_that_drops_the_commit_is_a_mismatch(project, landed):
    project.origin.git("update-ref", "refs/heads/develop", proof_of(project.ws, landed).base)
    assert standings(project.ws.json("verify", landed, code=1)) == {"branch": "mismatch"}


def test_a_revert_by_hand_is_a_mismatch_while_the_task_is_done(project, landed):
    ws, person = project.ws, project.person
    ws.move(landed, "done"), person.git("fetch", "-q"), person.git("switch", "-qC", "develop", "origin/develop")
    person.git("revert", "--no-edit", "-m1", "HEAD"), person.git("push", "-q", "origin", "develop")
    assert standings(ws.json("verify", landed, code=1)) == {"revert": "mismatch"}
    ws.move(landed, "todo")
    assert standings(ws.json("verify", landed)) == {"revert": "note"}
    person.git("revert", "--no-edit", "HEAD"), person.git("push", "-q", "origin", "develop")
    assert standings(ws.json("verify", landed)) == {}


def test_a_revert_through_the_queue_marks_the_landings_that_it_took_back_and_no_later_one(project):
    ws, ref = project.ws, land(project)
    land(project, ref, "print(2)\n"), ws.cli("revert", ref)
    project.origin.git("update-ref", f"refs/heads/task/{ref}", "develop")
    land(project, ref, "print(3)\n")
    marks = [(line.split()[0], line.endswith("(since reverted)")) for line in ws.get(ref)["proofs"]]
    assert marks == [("landed", True), ("landed", True), ("taken", False), ("landed", False)]
    points = [[point["about"] for point in each["points"]] for each in ws.json("verify", ref)["records"]]
    assert ["revert" in each for each in points] == [True, True, False, False]


def test_unchecked_landings_and_changed_commands_are_noted(project, landed):
    check(project.ws)
    unchecked = land(project)
    assert "it landed unchecked" in project.ws.cli("verify", unchecked).stdout
    assert "the operator has changed the commands since" in project.ws.cli("verify", landed).stdout


def test_run_repeats_the_operators_checks_and_never_the_records(project, landed):
    ws, broken = project.ws, "echo it broke; exit 3"
    assert "The checks passed again" in ws.cli("verify", landed, "--run").stderr
    check(ws, broken)
    (result,) = ws.json("verify", landed, "--run", code=1)["repeat"]["reruns"][0]["report"]["results"]
    assert (result["command"], result["result"], "it broke" in result["log"]) == (broken, "failed", True)
    check(ws)
    assert "a record's commands are never run" in ws.cli("verify", landed, "--run", code=1).stderr


def test_checks_are_repeated_only_for_people_and_only_on_what_landed(project, landed):
    ws, ref = project.ws, project.ws.new()
    with pytest.raises(Forbidden):
        ws.do("repeat_checks", by="pm", ref=landed)
    project.push_by_hand("unmerged", "other.py", "pass\n"), ws.do("fetch_repository", board="WEB")
    changes = {"item_id": ws.get(ref)["name"][-6:], "branch": "unmerged", "commit": project.tip("unmerged")}
    forge(ws, proof_of(ws, landed), **changes)
    with pytest.raises(Refused, match="is not on develop, so no check is run"):
        ws.do("repeat_checks", ref=ref)


def test_a_repeat_is_joined_while_it_runs_and_says_so_when_its_process_died(project, landed):
    ws = project.ws
    check(ws, "sleep 60"), ws.add("bo")
    with ws.spawn("verify", landed, "--run") as process:
        try:
            assert any("Running the checks again" in line for line in process.stderr)
            assert ws.do("repeat_checks", by="bo", ref=landed)["by"] == "ana"
        finally:
            process.kill()
    repeat = eventually(lambda: not (found := ws.do("get_repeated_checks", ref=landed))["is_running"] and found)
    assert (repeat["has_passed"], "was stopped" in repeat["reruns"][0]["trouble"]) == (False, True)


def test_an_issues_owner_gets_the_tool_once_a_task_has_landed(project):
    ws, ref = project.ws, project.task()

    def has_tool():
        with project.run("pm", ws.get(ref)["parent"]) as pm:
            return "verify" in pm.list_run_tools()["tools"]

    assert (has_tool(), land(project, ref) and has_tool()) == (False, True)


@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_on_github_a_squash_or_rebase_holds_the_reviewed_change(on_github, shop, tmp_path, method):
    ws, shop.merge_methods, shop.deletes_heads = on_github.ws, (method,), True
    ref, commit = on_github.built()
    shop.commit("develop", {"other.py": "pass"})
    with on_github.run("lead", ref) as lead:
        lead.merge_pull_request(commit=commit)
    assert "squashed or rebased" in ws.cli("verify", ref).stdout
    board, code = elsewhere(on_github, tmp_path)
    assert standings(board.json("verify", ref, *code)) == {"record": "unknown", "review": "unknown", "checks": "note"}
