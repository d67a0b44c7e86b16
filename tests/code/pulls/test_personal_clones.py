"""`mustered pr checkout` and `pr show`, as a person at a terminal uses them."""

import re

import click

from mustered.cli import patch_text
from tests.support.clone import Clone, git
from tests.support.hosted import Hosted
from tests.support.project import code_repository


def opened(project):
    ref = project.ws.new()
    project.push_by_hand(f"task/{ref}", "app.py", "one\n")
    project.ws.do("open_pull_request", ref=ref)
    return ref, f"task/{ref}"


def where(clone):
    return clone.git("branch", "--show-current"), (clone.path / "app.py").read_text()


def test_a_checkout_follows_new_commits_and_a_force_push_and_loses_nothing(project, tmp_path, monkeypatch):
    ws, mine = project.ws, project.origin.clone(tmp_path / "mine", "--single-branch", "--depth=1")
    ref, branch = opened(project)
    monkeypatch.chdir(mine.path)
    mine.git("config", "merge.autoStash", "true")
    mine.write(".git/hooks/post-checkout", "#!/bin/sh\ntouch hooked\n").chmod(0o755)
    mine.write("README", "Mine\n"), mine.write(".git/info/exclude", "app.py\n"), mine.write("app.py", "ignored\n")
    assert "overwrite your uncommitted app.py" in ws.cli("pr", "checkout", ref, code=1).stderr
    assert where(mine) == ("main", "ignored\n")
    (mine.path / "app.py").unlink()
    assert "changes to README are still there" in ws.cli("pr", "checkout", ref).stderr
    assert (where(mine), (mine.path / "hooked").exists()) == ((branch, "one\n"), False)

    project.push_by_hand(branch, "app.py", "two\n"), mine.write("app.py", "edited\n")
    assert "overwrite your uncommitted app.py" in ws.cli("pr", "checkout", ref, code=1).stderr
    assert (where(mine), mine.git("stash", "list")) == ((branch, "edited\n"), "")
    mine.git("restore", "app.py"), ws.cli("pr", "checkout", ref)
    assert where(mine) == (branch, "two\n")

    project.person.git("push", "-qf", "origin", f"HEAD~:refs/heads/{branch}")
    assert f"Your {branch} has commits that the pull request lacks" in ws.cli("pr", "checkout", ref).stderr
    assert (where(mine), mine.git("show", f"{branch}:app.py")) == ((f"{branch}.2", "one\n"), "two")
    own = mine.commit("Mine")
    assert "1 commit of yours" in ws.cli("pr", "checkout", ref).stderr
    assert (mine.head, mine.git("config", f"branch.{branch}.2.merge")) == (own, f"refs/heads/{branch}")


def test_a_wrong_folder_is_refused_and_a_remote_at_another_address_will_do(project, tmp_path, monkeypatch):
    ws, (ref, branch) = project.ws, opened(project)
    _, other = code_repository(tmp_path / "other", README="Another project\n")
    other.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
    for folder in (tmp_path, ws.path):
        monkeypatch.chdir(folder)
        assert "is not a clone of the code" in ws.cli("pr", "checkout", ref, code=1).stderr
    assert "no remote of" in ws.cli("pr", "checkout", ref, "--into", str(other.path), code=1).stderr
    assert other.git("branch", "--format=%(refname:short)") == "main"

    (tmp_path / "alias").symlink_to(project.origin.path)
    mine = Clone(tmp_path / "alias").clone(tmp_path / "mine")
    mine.git("switch", "-q", "--detach"), mine.write("notes", "x"), mine.commit()
    assert "no branch has" in ws.cli("pr", "checkout", ref, "--into", str(mine.path), code=1).stderr
    mine.git("branch", "kept")
    assert ws.json("pr", "checkout", ref, "--into", str(mine.path))["commit"] == project.tip(branch) == mine.head


def test_through_a_server_a_pull_request_on_github_is_checked_out_also_once_merged(on_github, hub, shop, tmp_path):
    ws, ref = on_github.ws, on_github.ws.new()
    git(tmp_path, "clone", "-q", shop.url.replace("//", f"//ana:{hub.personal_token('ana')}@"), "mine")
    commit, mine = shop.commit(f"task/{ref}", {"app.py": "one\n"}, start="develop"), Clone(tmp_path / "mine")
    ws.do("open_pull_request", ref=ref)
    shop.deletes_heads = True
    shop.merge(1, by="ana", method="squash")
    with Hosted(ws) as server:
        login = {"MUSTERED_URL": server.url, "MUSTERED_TOKEN": server.key("ana")}
        assert "which is merged" in mine.cli("pr", "checkout", ref, env=login).stderr
    assert (mine.head, where(mine)) == (commit, (f"task/{ref}", "one\n"))


PATCH = """diff --git a/old name b/new name
similarity index 90%
rename from old name
rename to new name
--- a/old name
+++ b/new name
@@ -9,2 +9,2 @@ def f():
 same\r
--- a comment
+\x1b]0;title\x07 \u202eevil\rhidden
\\ No newline at end of file
"""


def test_a_diff_has_colours_and_line_numbers_only_in_a_terminal_and_never_controls_it(capsys, monkeypatch):
    spelled = "+<U+001B>]0;title<U+0007> <U+202E>evil<U+000D>hidden"
    patch_text.show(PATCH)
    assert capsys.readouterr().out == re.sub(r"\+\x1b.*", spelled, PATCH.replace("\r\n", "\n"))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm"), monkeypatch.delenv("NO_COLOR", raising=False)
    patch_text.show(PATCH)
    shown = capsys.readouterr().out
    assert click.style("--- a comment", fg="red") in shown
    assert click.unstyle(shown).split("\n")[1:7] == [
        *("new name", "rename from old name", "@@ -9,2 +9,2 @@ def f():"),
        *(" 9  9  same", "10    --- a comment", f"   10 {spelled}"),
    ]
    monkeypatch.setenv("NO_COLOR", "1")
    patch_text.show(PATCH)
    assert capsys.readouterr().out == click.unstyle(shown)
    thread = {"id": "abcdef", "path": "new name", "side": "old", "line": 10, "is_unanswered": True}
    thread["comments"] = [{"author": "ana", "time": None, "text": "Why?\n+\x1b[2J"}]
    assert patch_text.show(PATCH, [thread | {"is_outdated": flag} for flag in (False, True)]) == 1
    assert [line.strip() for line in capsys.readouterr().out.split("\n")[5:10]] == [
        *("10    --- a comment", "┃ ana", "┃ Why?", "┃ +<U+001B>[2J", "┃ thread abcdef, unanswered"),
    ]
