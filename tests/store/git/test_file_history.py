"""A file's past is found as git finds it, and an old file costs the daemon no walk over the history."""

from random import Random

import pytest

from mustered.store.git import file_history, git
from mustered.store.git.objects import Objects

LATER = 300


def import_commits(ws, branch, commits):
    """Each is its other lines of `git fast-import`."""
    who = ws.git("var", "GIT_AUTHOR_IDENT")
    stream = (f"commit {branch}\nmark :{n}\ncommitter {who}\ndata 0\n{lines}" for n, lines in enumerate(commits, 1))
    git.run(ws.path, "fast-import", "--quiet", stdin="".join(stream).encode())


@pytest.mark.parametrize("seed", range(3))
def test_the_commit_that_made_a_file_is_the_one_that_git_names(ws, monkeypatch, seed):
    monkeypatch.setattr(file_history, "_LONG_WALK", 2)
    random, names = Random(seed), ["a", "b", "c/d"]

    def lines(n):
        parents = random.sample(range(max(n - 4, 1), n), min(n - 1, random.choice((1, 1, 2))))
        links = "".join(f"{word} :{parent}\n" for word, parent in zip(("from", "merge"), parents, strict=False))
        return links + "".join(
            f"M 644 inline {name}\ndata 3\n{n:03}\n" for name in names if n == 1 or random.random() < 0.15
        )

    import_commits(ws, "refs/heads/other", map(lines, range(1, 61)))
    objects = Objects(ws.workspace.git_dir)
    for tip in ws.git("rev-list", "--reverse", "other").split()[::3]:
        named = {name: ws.git("rev-list", "-1", tip, "--", name) for name in names}
        assert {name: next(file_history.of(objects, tip, name)).made_in for name in names} == named
        assert file_history.last_changes(objects, tip, set(names), among=60) == named


@pytest.fixture
def looks(led, monkeypatch):
    """Two items lie behind many later commits. Each look at a file in some commit is listed."""
    led.new(), led.new()
    import_commits(led, "refs/heads/main", [f"from {led.head}\n", *[""] * LATER])
    led.tick()
    seen, blob = [], Objects.blob
    monkeypatch.setattr(Objects, "blob", lambda *arguments: seen.append(arguments) or blob(*arguments))
    return seen


@pytest.mark.parametrize("edit", [{"blocked_by": "WEB-2"}, {"blocked_by": "WEB-99"}, {"labels": "[unclosed"}])
def test_a_hand_edit_of_an_old_item_reads_none_of_the_commits_between(led, looks, edit):
    led.hand_edit("WEB-1", **edit), led.tick()
    assert 0 < len(looks) < LATER


def test_a_mistyped_status_that_stays_is_looked_into_once(led, looks):
    led.hand_edit("WEB-1", status="tood"), led.tick()
    looks.clear(), led.new(), led.tick()
    assert (0 < len(looks) < LATER, len(led.problems())) == (True, 1)


def test_a_new_leader_tells_the_owners_of_problems_that_are_older_than_it_looks(ws, monkeypatch):
    monkeypatch.setattr("mustered.messaging.change_notices._COMMITS_SEARCHED", 3)
    old, new = ws.new(), ws.new()
    ws.add("bo"), ws.hand_edit(old, author="Bo <bo@example.com>", status="tood"), ws.new(), ws.new()
    ws.hand_edit(new, author="Bo <bo@example.com>", status="dnoe"), ws.tick()
    told = {
        by: [n["text"] for n in ws.do("get_inbox", by=by)["notices"] if n["kind"] == "problem"] for by in ("ana", "bo")
    }
    assert [("tood" in text, by) for by, texts in told.items() for text in texts] == [(True, "ana"), (False, "bo")]


def test_each_file_is_traced_to_the_commit_that_added_it(ws):
    added = {"mustered.yml": ws.git("rev-list", "--max-parents=0", "HEAD")}
    for n in range(9):
        ws.write(f"{n}.txt", "text")
        added[f"{n}.txt"] = ws.commit()
    arrivals = file_history.Arrivals(Objects(ws.workspace.git_dir), ws.head)
    assert {path: arrivals.of(path) for path in ["8.txt", "3.txt", *added]} == added
