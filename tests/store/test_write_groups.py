"""Writes that are made together."""

import re
import subprocess
from random import Random
from unittest import mock

import pytest

from mustered.model.errors import MusteredError
from mustered.registry.action import Call
from mustered.store import transaction, write_groups
from mustered.store.git import packs, publish
from mustered.store.session import Caller
from tests.faults.soundness import assert_sound, needs_groups
from tests.support.clone import eventually
from tests.support.features import ACTIONS

pytestmark = needs_groups


def together(ws, *requests):
    calls = [Call(ACTIONS[name], ws.workspace, Caller(by), arguments) for by, name, arguments in requests]
    return write_groups.run(ws.workspace, [(call.caller, call.work) for call in calls])


def filing(title="An item"):
    return "ana", "create_item", {"title": title}


def test_a_group_makes_the_commits_that_its_writes_make_one_by_one(ws, tmp_path):
    def history(clone):
        """Without what is drawn at random or read from the clock."""
        text = clone.git("log", "-p", "--format=%an <%ae>%n%cn <%ce>%n%B", "--no-renames", f"{start}..")
        return re.sub(r"\.[0-9a-z]{6}\b|index \w+\.\.\w+|Action-Id: \w+|20\d\d-?\d\d-?\d\dT[\d:.]+Z", "", text)

    random, requests = Random(1), [filing("“Quoted” \\ and é"), filing()]
    ws.add("bo", name="Bo <b@c> Ng")
    ws.file(ws.new()).chmod(0o755)
    start, alone = ws.commit(), ws.clone(tmp_path / "alone")
    for _ in range(40):
        ref, other = (f"WEB-{n}" for n in random.sample(range(1, 6), 2))
        name, arguments = random.choice(
            [
                ("create_item", {"title": "Task", "parent": ref}),
                ("comment", {"ref": ref, "body": "data 3\n\ndone"}),
                ("move_item", {"ref": ref, "status": random.choice(["todo", "review", "done"])}),
                ("update_item", {"ref": ref, "priority": random.choice(["low", "high"])}),
                ("link_items", {"ref": ref, "blocked_by": [other]}),
            ]
        )
        requests.append((random.choice(["ana", "bo", "dev"]), name, arguments))

    def succeeds(by, name, arguments):
        try:
            return bool(alone.do(name, by=by, **arguments))
        except MusteredError:
            return False

    done = [n for n, request in enumerate(requests) if succeeds(*request)]
    assert sorted(together(ws, *requests)) == done
    assert 20 < len(done) < len(requests)
    assert history(ws) == history(alone)
    assert len(list(ws.path.glob(".git/objects/pack/*.pack"))) == 1
    assert_sound(ws)


def test_a_write_that_needs_the_history_is_left_to_run_alone_and_takes_no_number(ws):
    ws.new()
    left = ("ana", "undo", {}), ("ana", "create_item", {"title": "x" * 999}), ("ana", "delete_item", {"ref": "WEB-2"})
    outcomes = together(ws, filing(), *left, filing())
    assert {n: outcome["ref"] for n, outcome in outcomes.items()} == {0: "WEB-2", 4: "WEB-3"}


@pytest.mark.parametrize("setting", ["commit.gpgsign", "remote.origin.promisor"])
def test_no_group_forms_where_commits_are_signed_or_packs_cannot_be_merged(ws, setting):
    ws.git("config", setting, "true")
    assert (together(ws, filing(), filing()), ws.refs()) == ({}, [])


def test_a_group_runs_no_hook(ws):
    ws.write(".git/hooks/reference-transaction", f"#!/bin/sh\ntouch {ws.path}/ran\n").chmod(0o755)
    assert (len(together(ws, filing(), filing())), (ws.path / "ran").exists()) == (2, False)


def test_a_group_that_git_fails_is_logged(ws, monkeypatch, caplog):
    def full(command, real=subprocess.run, **options):
        failed = subprocess.CompletedProcess(command, 128, b"", b"fatal: out of memory")
        return failed if "fast-import" in command else real(command, **options)

    monkeypatch.setattr(subprocess, "run", full)
    assert (together(ws, filing(), filing()), ws.refs()) == ({}, [])
    assert "git fast-import failed: fatal: out of memory" in caplog.text


def test_the_packs_of_many_groups_are_merged(ws, monkeypatch):
    monkeypatch.setattr(packs, "MOST_PACKS", 3)
    for _ in range(4):
        together(ws, filing(), filing())
    eventually(lambda: len(list(ws.path.glob(".git/objects/pack/*.pack"))) < 3)
    assert len(ws.refs()) == 8
    assert_sound(ws)


@pytest.mark.parametrize("many", ["writes", "files"])
def test_a_new_pack_outlasts_a_persons_repack_and_is_pinned_only_for_a_while(ws, monkeypatch, many):
    def after_a_repack(*arguments, real=publish._write_ref):
        ws.git("repack", "-adq")
        real(*arguments)

    ws.write(f".git/{packs.PIN}.lock", "")
    with mock.patch.object(publish, "_write_ref", after_a_repack), mock.patch.object(transaction, "_MANY_FILES", 0):
        together(ws, filing()) if many == "writes" else ws.new()
    assert_sound(ws)
    assert ws.refs() == ["WEB-1"]
    monkeypatch.setattr(packs, "_PIN_SECONDS", -60)
    ws.new()
    assert ws.git("for-each-ref", packs.PIN) == ""


def test_a_fault_after_the_commit_does_not_hide_that_it_was_made(ws, monkeypatch):
    monkeypatch.setattr(packs, "roll_up_when_due", mock.Mock(side_effect=RuntimeError("can't start new thread")))
    assert [outcome["ref"] for outcome in together(ws, filing(), filing()).values()] == ["WEB-1", "WEB-2"]


def test_a_board_that_a_group_removed_comes_back_for_an_item_from_another_branch(led):
    led.do("create_board", key="OPS", name="Ops")
    led.git("switch", "-qc", "side"), led.new(board="OPS"), led.git("switch", "-q", "-")
    assert len(together(led, ("ana", "remove_board", {"board": "OPS"}))) == 1
    led.git("cherry-pick", "side"), led.tick()
    assert (led.problems(), led.do("get_board", board="OPS")["name"]) == ([], "Ops")
