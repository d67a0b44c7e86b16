"""What is written to the board's repository goes through its path's filter, or is refused."""

import base64
import json
import shutil

import pytest

from mustered.model.errors import Refused
from mustered.store import write_groups
from mustered.store.git import git as store_git
from mustered.store.session import Caller
from mustered.transfer.exports.actions import ExportedFile, content
from tests.support.attachments import SECRET, attach, encrypt, every_object, git_crypt, needs_git_crypt, stored
from tests.support.clone import Clone, git
from tests.support.features import ACTIONS

pytestmark = needs_git_crypt
SEALED = b"\0GITCRYPT\0"


def text_of(ws, path):
    return ws.do("read_attachment", path=path)["text"].encode()


def load(ws, export):
    return ws.do("import_items", kind="mustered", content=base64.b64encode(json.dumps(export).encode()).decode())


def test_an_attachment_is_encrypted_and_read_back_also_after_a_deletion_and_its_undo(ws):
    encrypt(ws, "*.pdf")
    ref = ws.new()
    ws.cli("attach", ref, str(ws.write("../terms.pdf", SECRET)))
    (path,) = ws.get(ref)["attachments"]
    for _ in range(2):
        assert stored(ws, path).startswith(SEALED) and SECRET not in every_object(ws)
        assert (ws.path / path).read_bytes() == text_of(ws, path) == SECRET
        assert ws.git("status", "--porcelain") == ""
        ws.do("delete_item", ref=ref)
        ws.do("undo")


def test_proposals_and_grouped_writes_are_encrypted(ws):
    encrypt(ws, "*.pdf")
    arguments = {"ref": ws.new(), "name": "a.pdf", "content": base64.b64encode(SECRET).decode()}
    proposed = ws.do("attach", **arguments, propose=True)
    job = (Caller(), ACTIONS["attach"].call(ws.workspace, Caller(), arguments)[0].work)
    outcomes = write_groups.run(ws.workspace, [job, job])
    ws.do("accept_proposal", name=proposed["proposal"])
    assert [text_of(ws, each["path"]) for each in (proposed, outcomes[0], outcomes[1])] == [SECRET] * 3
    assert SECRET not in every_object(ws) and ws.git("status", "--porcelain") == ""


@pytest.mark.parametrize("where", ["uncommitted", "removed", "info", "user", "nested", "macro"])
def test_a_filter_counts_wherever_git_finds_it(ws, home, where):
    git_crypt(ws.path, "init")
    ref, rule = ws.new(), "*.[Pp][Dd][Ff] filter=git-crypt\n"
    files = {"info": ".git/info/attributes", "user": home / ".config/git/attributes", "nested": "boards/.gitattributes"}
    file = ws.write(files.get(where, ".gitattributes"), rule)
    if where == "macro":
        file.write_text("[attr]secret filter=git-crypt\nboards/**/terms-* secret\n")
    if where == "removed":
        ws.commit()
        file.write_text("")
    assert text_of(ws, attach(ws, ref)) == SECRET and SECRET not in every_object(ws)


@pytest.mark.parametrize(("pattern", "name"), [(".env", ".env"), ("*.tar.gz", "a.tar.gz"), ("*.PDF", "A.PDF")])
def test_the_name_that_an_attachment_gets_does_not_escape_its_pattern(ws, pattern, name):
    ws.write(".git/info/attributes", f"{pattern} filter=git-crypt\n")
    with pytest.raises(Refused, match="is to be encrypted"):
        attach(ws, ws.new(), name)


@pytest.mark.parametrize("state", ["locked", "fresh", "bare", "broken", "bypassed"])
def test_a_clone_that_cannot_encrypt_refuses_and_says_why_it_cannot_read(ws, tmp_path, state):
    encrypt(ws, "*.pdf")
    path = attach(ws, ref := ws.new())
    if state in ("fresh", "bare"):
        ws = ws.clone(tmp_path / "other", *["--bare"] * (state == "bare"))
    elif state == "locked":
        git_crypt(ws.path, "lock")
    else:
        for key in ("clean", "smudge"):
            ws.git("config", f"filter.git-crypt.{key}", "false" if state == "broken" else "cat")
        ws.git("config", "filter.git-crypt.required", "false")
    head = ws.head
    for work in (lambda: attach(ws, ref, data=b"another price"), lambda: text_of(ws, path)):
        with pytest.raises(Refused, match=r"terms-\w+\.pdf .* the filter git-crypt") as refusal:
            work()
        assert "git-crypt unlock" in refusal.value.hint
    assert ws.head == head and (state == "bypassed" or b"another price" not in every_object(ws))
    (reason,) = ws.do("export_workspace")["left_out"]
    assert path in reason and text_of(ws, attach(ws, ref, "notes.txt", b"open")) == b"open"


def test_a_bare_repository_with_the_key_encrypts(ws, tmp_path):
    encrypt(ws, "*.pdf")
    ref, bare = ws.new(), ws.clone(tmp_path / "bare.git", "--bare")
    shutil.copytree(ws.path / ".git/git-crypt", bare.path / "git-crypt")
    for key in ("clean", "smudge"):
        bare.git("config", f"filter.git-crypt.{key}", f"git-crypt {key}")
    assert text_of(bare, attach(bare, ref)) == SECRET and SECRET not in every_object(bare)


def test_what_only_looks_filtered_is_read_as_it_is(ws):
    """Or anyone could have the server decrypt a file by attaching it."""
    encrypt(ws, "*.pdf")
    ref, pointer = ws.new(), b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 3\n" % (b"a" * 64)
    given = {attach(ws, ref, "copy.bin", data): data for data in (stored(ws, attach(ws, ref)), pointer)}
    files = {file["path"]: content(ExportedFile(**file)) for file in ws.do("export_workspace")["files"]}
    assert given.items() <= files.items()


def test_the_checkout_beside_code_uses_the_clones_key(tmp_path):
    git(tmp_path, "init", "-q", "code")
    code = Clone(tmp_path / "code")
    code.write("app.py", "")
    key = encrypt(code, "*.env")
    board = Clone.init(code.path)
    board.write(".gitattributes", "*.pdf filter=git-crypt\n")
    board.commit()
    path = attach(board, ref := board.new())
    assert SECRET not in every_object(code) and board.git("status", "--porcelain") == ""

    for unlocked_first in (True, False):
        other = code.clone(tmp_path / f"other-{unlocked_first}")
        if not unlocked_first:
            other.get(ref)
        git_crypt(other.path, "unlock", key)
        assert text_of(other, path) == (other.path / ".mustered" / attach(other, ref)).read_bytes() == SECRET
        assert SECRET not in every_object(other) and (other.path / ".mustered" / path).read_bytes() == SECRET
        assert git(other.path / ".mustered", "status", "--porcelain") == ""


def test_the_boards_own_files_are_refused_under_encryption_and_the_daemon_goes_on(led):
    early = led.new("Filed before")
    encrypt(led, "boards/*/items/**")
    led.write("boards/WEB/items/by hand.md", "# The price is 4711\n")
    led.type(early, status="backlog")
    led.git("add", "--renormalize", ".")
    head = led.commit()
    for write in (
        lambda: led.new("The price is 4711"),
        lambda: led.say(early, "4711"),
        lambda: led.do("create_item", title="4711", propose=True),
    ):
        with pytest.raises(Refused, match="has the filter git-crypt"):
            write()
    led.tick()
    assert led.head == head and b"price is 4711" not in every_object(led)
    assert {problem["message"].partition(",")[0] for problem in led.problems()} == {
        "this file is encrypted by git-crypt"
    }

    led.do("delete_item", ref=early)
    assert stored(led, led.git("ls-files", "--", ":(glob)**/*.deleted")).startswith(SEALED)


def test_a_file_is_not_moved_in_plain_to_a_path_that_has_a_filter(ws):
    ref = ws.new()
    path = attach(ws, ref)
    ws.do("delete_item", ref=ref)
    git_crypt(ws.path, "init")
    ws.write(".git/info/attributes", "*.pdf filter=git-crypt\n*.deleted filter=git-crypt\n")
    ws.do("undo")
    assert stored(ws, path).startswith(SEALED) and text_of(ws, path) == SECRET
    with pytest.raises(Refused, match=r"\.deleted has the filter git-crypt"):
        ws.do("delete_item", ref=ref)


def test_any_filter_is_run_with_its_script_in_the_checkout(ws):
    ws.write("tools/rot", "#!/bin/sh\nexec tr A-Za-z N-ZA-Mn-za-m\n").chmod(0o755)
    ws.write(".gitattributes", "*.pdf filter=rot\nvalues.md filter=rot\n/boards/*/items/**/*.md filter=trim\n")
    ws.commit()
    for key, command in {"rot.clean": "tools/rot", "rot.smudge": "tools/rot", "trim.clean": "sed 's/ *$//'"}.items():
        ws.git("config", f"filter.{key}", command)
    ref = ws.new(description="One  \nTwo")
    assert stored(ws, ws.get(ref)["path"]).endswith(b"One\nTwo\n") and ws.get(ref)["description"] == "One\nTwo"
    path = attach(ws, ref)
    assert stored(ws, path) == b"%CQS gur cevpr vf 4711" and text_of(ws, path) == SECRET
    with pytest.raises(Refused, match="has the filter rot"):
        ws.do("set_value", board="WEB", key="Port", value="80")


def test_a_sync_that_brings_the_rule_with_the_file_checks_it_out_decrypted(team):
    team.ana.write(".gitattributes", "*.bin binary\n")
    team.ana.commit()
    team.sync()
    git_crypt(team.bo.path, "unlock", encrypt(team.ana, "*.pdf"))
    path = attach(team.ana, team.ana.new())
    team.sync()
    assert (team.bo.path / path).read_bytes() == SECRET and SECRET not in every_object(team.remote)


def test_what_was_attached_before_the_rule_arrived_is_not_pushed(team):
    ref = team.ana.new()
    team.sync()
    attach(team.bo, ref)
    encrypt(team.ana, "*.pdf")
    team.ana.do("sync")
    with pytest.raises(Refused, match=r"terms-\w+\.pdf is to be encrypted"):
        team.bo.do("sync")
    assert SECRET not in every_object(team.remote)


def test_exports_decrypt_but_neither_a_site_nor_an_import_publishes_in_plain(ws, tmp_path, _founded):
    early = ws.new("Early price")
    ws.say(kept := ws.new("Kept"), "Early remark")
    encrypt(ws, "*.pdf")
    path = attach(ws, kept)
    attach(ws, kept, "large.pdf", SECRET * 2000), attach(ws, kept, "open.txt", b"for all")
    export = json.loads(ws.cli("export").stdout)
    assert {"path": path, "text": SECRET.decode(), "base64": None} in export["files"] and path in export["encrypted"]

    ws.write(".git/info/attributes", f"{early}-* filter=git-crypt\n*-ana.*.md filter=git-crypt\n")
    said = ws.cli("export", "site", "-o", str(tmp_path / "site")).stderr
    site = b"".join(file.read_bytes() for file in (tmp_path / "site").rglob("*") if file.is_file())
    assert b"for all" in site and SECRET not in site and b"Early" not in site and f"Left out: {path}" in said

    other = Clone(shutil.copytree(_founded, tmp_path / "other"))
    assert {note["record"] for note in load(other, export)["skipped"]} == set(export["encrypted"])
    encrypt(other, "*.pdf")
    # More files than a commit is built from one by one.
    export["files"] += [{"path": f"{path}.{n}.txt", "text": "x"} for n in range(201)]
    assert load(other, export)["skipped"] == [] and text_of(other, path) == SECRET
    assert SECRET not in every_object(other) and other.git("status", "--porcelain") == ""
    again = load(other, export)
    assert (again["commit"], again["notes"]) == (None, [])


def test_git_is_not_asked_about_a_path_that_no_filter_could_have(ws, monkeypatch):
    ws.write(".gitattributes", "* text=auto\n*.psd filter=lfs\n")
    ws.commit()
    commands, attempt = [], store_git.attempt
    monkeypatch.setattr(store_git, "attempt", lambda *a, **k: commands.append(a) or attempt(*a, **k))
    path = attach(ws, ws.new())
    assert commands and not [line for line in commands if {"check-attr", "hash-object"} & {*line}]
    commands.clear()
    assert text_of(ws, path) == SECRET and not [line for line in commands if "rev-parse" not in line]
