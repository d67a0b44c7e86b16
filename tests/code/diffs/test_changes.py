"""Which files a change has, in all and since an earlier commit."""

import os
import re

import pytest

from mustered.model.errors import Invalid, NotFound
from mustered.store.git import text_diffs
from tests.support import odd_change
from tests.support.odd_change import commit
from tests.support.project import code_repository


@pytest.fixture
def pull(ws, tmp_path):
    """A person's clone, and a function that pushes its HEAD as the task's branch and reads the pull request."""
    (origin, person), ref = code_repository(tmp_path), ws.new()

    def read(base, **arguments):
        person.git("push", "-qf", "origin", f"{base}:refs/heads/develop", f"HEAD:refs/heads/task/{ref}")
        ws.do("set_repository", board="WEB", url=str(origin.path), development="develop")
        ws.do("open_pull_request", ref=ref)
        return ws.do("get_pull_request", ref=ref, **arguments)

    return person, read


def changed_lines(found):
    return [line for line in found["diff"].split("\n") if line[:1] in "+-" and line[:3] not in ("+++", "---", "")]


def test_a_program_gets_each_files_kind_and_its_renames(ws, pull):
    person, read = pull
    found = read(odd_change.push(person, "task/WEB-1")[0])
    files = {file.pop("path"): tuple(file.values()) for file in found["files"]}
    assert {path: files[path] for path in ("src/after.py", "src/gone.js", "logo.png", "data.bin", "link")} == {
        "src/after.py": (1, 1, "renamed", "text", "src/before.py", False),
        "src/gone.js": (0, 1, "deleted", "text", None, False),
        "logo.png": (0, 0, "modified", "picture", None, False),
        "data.bin": (0, 0, "modified", "binary", None, False),
        "link": (1, 0, "added", "symlink", None, False),
    }
    assert (files["vendor/lib"][3], files["src/app.py"][:2]) == ("submodule", (4, 2))
    assert [*files][:3] == ["api/client.py", odd_change.ODD_PATH, "lib/same.py"]
    assert odd_change.KEY not in found["diff"] and '+key = "[secret]"' in found["diff"]
    assert "\nsrc/after.py\t1\t1\tsrc/before.py\n" in ws.cli("pr", "show", "WEB-1").stdout
    assert "src/" not in ws.cli("pr", "show", "WEB-1", "--since", person.head).stdout
    for path in ("src/before.py", "src/after.py"):
        assert changed_lines(ws.do("get_pull_request", ref="WEB-1", path=path)) == ["-MOVED_7 = 7", "+MOVED_7 = 70"]


def test_no_hunk_is_headed_by_the_start_of_a_secret(ws, pull):
    person, read = pull
    ws.do("add_provider", name="llm", kind="openai", key=(key := "sk-" + "a1B2c3D4e5" * 10))
    old = f"KEY={key}\n" + "\n" * 9 + "  0\ndef short():\n" + "\n" * 9 + "  0\n"
    base = commit(person, {".env": old})
    commit(person, {".env": (new := old.replace("0\n", "1\n"))})
    for patch in (read(base)["diff"], text_diffs.hunks(old, new)):
        assert re.findall("(?m)^@@.*", patch) == ["@@ -8,7 +8,7 @@", "@@ -19,4 +19,4 @@ def short():"]


def test_a_branch_cannot_pass_its_own_code_off_as_generated(pull):
    person, read = pull
    rules = {"api/.gitattributes": "*.py linguist-generated\nown.py -linguist-generated\n"}
    rules |= {".gitattributes": "go.sum linguist-generated=false\n*.pb linguist-generated=true\n"}
    base = commit(person, rules | {"moved.py": "a = 1\n" * 9})
    marked = commit(person, {".gitattributes": "* linguist-generated\n"})
    generated = {"api/v1/client.py": "1\n", "a.pb": "2\n", "web/yarn.lock": "3\n", "app.min.js": "4;" * 500}
    written = {"app.py": "5\n", "api/own.py": "6\n", "go.sum": "7\n", "sly.min.js": "run();\n"}
    odd_name = os.fsdecode(b"caf\xe9.txt")
    commit(person, generated | written | {"moved.py": None, "api/moved.py": "a = 1\n" * 9, odd_name: "8\n"})
    for since in (None, marked):
        files = read(base, since=since)["files"]
        assert {file["path"] for file in files if file["is_generated"]} == generated.keys()
    assert r"caf\xe9.txt" in {file["path"] for file in files}


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_the_changes_since_a_commit_leave_out_what_the_base_brought_and_show_how_a_conflict_was_settled(pull, how):
    person, read = pull
    middle, clash = "same\n" * 9, os.fsdecode(b"cl\xe9sh")
    start = commit(person, {"a": f"top\n{middle}end\n", clash: "1\n", "raw": b"\0one", "dropped": "1\n"})
    base = commit(person, {"a": f"TOP\n{middle}end\n", "b": "b\n", clash: "2\n", "raw": b"\0two", "dropped": None})
    person.git("switch", "-qc", "work", start)
    reviewed = commit(person, {"a": f"top\n{middle}END\n", clash: "3\n", "raw": b"\0three", "dropped": "3\n"})
    assert read(start, since=reviewed)["files"] == []
    person.git(how, base, check=False)
    # Each conflict is settled by throwing the base's change away.
    commit(person, {clash: "3\n", "raw": b"\0three"})
    person.git("rebase", "--quit", check=False)
    commit(person, {"fix": "fixed\n"})
    found = read(base, since=reviewed[:8])
    assert (found["since"], [file["path"] for file in found["files"]]) == (
        reviewed,
        [r"cl\xe9sh", "dropped", "fix", "raw"],
    )
    assert [line[:8] for line in changed_lines(found)] == ["-<<<<<<<", "-2", "-=======", "->>>>>>>", "+3", "+fixed"]


def test_since_must_name_a_commit(ws, pull):
    person, read = pull
    base = person.head
    commit(person, {"a": "1\n"})
    with pytest.raises(NotFound, match="has no commit abcdef12"):
        read(base, since="abcdef12")
    with pytest.raises(Invalid, match="is not a commit's id"):
        ws.do("get_pull_request", ref="WEB-1", since="--output=x")
