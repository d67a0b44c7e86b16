"""Submodules in a task's clone and in a clean checkout, and the addresses that they may come from."""

import shutil

import pytest

from mustered.code.checks import runner
from mustered.code.mirrors import submodule_addresses
from mustered.code.mirrors.mirror import Mirror
from mustered.code.task_clones import clone_removal
from mustered.model.errors import Conflict, Forbidden, Invalid, Refused
from mustered.store.session import DAEMON, Session
from tests.support.attachments import needs_lfs
from tests.support.backups import backup, restore
from tests.support.checks import checked, results, set_commands
from tests.support.clone import Clone
from tests.support.code_host import code_host
from tests.support.machines import Machines
from tests.support.project import Project, clean_checkout, code_repository
from tests.support.sandboxes import needs_bubblewrap, only_loopback

TOKEN, OTHER_TOKEN = "token-0123456789abcdef", "other-0123456789abcdef"


def point(clone, path, commit, url=None):
    """Stages a submodule, with no need to fetch it."""
    if url:
        for setting, value in (("path", path), ("url", url)):
            clone.git("config", "--file=.gitmodules", f"submodule.{path}.{setting}", str(value))
        clone.git("add", ".gitmodules")
    (clone.path / path).mkdir(parents=True, exist_ok=True)
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")


def publish(person, *branches):
    person.commit("More"), person.git("push", "-q", "origin", *(f"HEAD:refs/heads/{name}" for name in branches))
    return person.head


@pytest.fixture
def lib(tmp_path):
    """A person's clone of `lib/app.git`."""
    return code_repository(tmp_path / "lib", **{"lib.py": "one\n"})[1]


@pytest.fixture
def project(short_path, led, tmp_path, lib):
    """Attached with the submodule `vendor/lib`, at a relative address."""
    origin, person = code_repository(tmp_path)
    point(person, "vendor/lib", lib.head, "../lib/app.git"), publish(person, "main")
    led.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    led.do("set_sandbox", engine="off")
    return Project(led, origin, person)


def bump(project, lib, text):
    lib.write("lib.py", text), point(project.person, "vendor/lib", publish(lib, "main"))
    publish(project.person, "develop")


def add(project, path, commit, url):
    point(project.person, path, commit, url)
    return publish(project.person, "develop")


def text(clone, path="vendor/lib/lib.py"):
    return (clone.path / path).read_text()


@needs_bubblewrap
@pytest.mark.parametrize("machine", [None, "one"])
def test_nested_submodules_are_there_and_share_their_objects(short_path, led, tmp_path, lib, machine):
    (origin, person), machines = code_repository(tmp_path), Machines(tmp_path)
    inner = code_repository(tmp_path / "inner", **{"inner.py": "deep\n"})[1]
    point(lib, "é -x", inner.head, "../../inner/app.git")
    point(person, "vendor/lib", publish(lib, "main"), "../lib/app.git"), publish(person, "main")
    led.do("set_repository", board="WEB", url=str(origin.path)), machines.connect(led, "one")
    with machines.run(project := Project(led, origin, person), project.task(), machine) as dev:
        assert (text(dev.clone), text(dev.clone, "vendor/lib/é -x/inner.py")) == ("one\n", "deep\n")
        assert (dev.clone.git("status", "--porcelain"), list(dev.clone.path.glob(".git/**/*.pack"))) == ("", [])
        if not machine:
            command = "git submodule update --init --recursive && git -C vendor/lib log --format=%s"
            assert dev.run_command(command=command)["output"].split() == ["More", "Start"]
    with clean_checkout(project, person.head, machine, machines) as fresh:
        assert text(fresh, "vendor/lib/é -x/inner.py") == "deep\n"
    assert [each["path"] for each in led.do("list_submodules", board="WEB")["items"]] == [
        "vendor/lib",
        "vendor/lib/é -x",
    ]


def test_a_submodule_follows_its_pointer_and_no_commit_moves_that_back(project, lib):
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="vendor/lib/built", text="Left by a build")
    bump(project, lib, "two\n")
    with project.run("dev", ref) as dev:
        assert (dev.note, text(dev.clone)) == (None, "two\n")
        dev.write_file(path="README", text="Mine\n")
        assert "vendor/lib" in dev.commit_changes(message="Mine")["message"]
        project.person.write("README", "Theirs\n"), bump(project, lib, "three\n")
        with pytest.raises(Conflict, match="conflicts in README"):
            dev.update_branch()
        dev.write_file(path="README", text="Both\n"), dev.commit_changes(message="Merge")
        assert (text(dev.clone), dev.clone.git("rev-parse", "HEAD:vendor/lib")) == ("three\n", lib.head)


def test_one_that_cannot_follow_says_why_and_is_emptied_with_its_changes_kept(project, lib, tmp_path):
    with project.run("dev", ref := project.task()) as dev:
        dev.write_file(path="vendor/lib/lib.py", text="An agent's\n")
    bump(project, lib, "two\n"), (tmp_path / "lib/app.git").rename(tmp_path / "away")
    with project.run("dev", ref) as dev:
        assert "vendor/lib" in dev.note and "cannot be reached" in dev.note
        dev.write_file(path="a.py", text="a"), dev.commit_changes(message="Work")
        assert dev.clone.git("rev-parse", "HEAD:vendor/lib") == lib.head
    with (
        pytest.raises(Refused, match=r"vendor/lib.*cannot be reached"),
        clean_checkout(project, project.tip("develop")),
    ):
        pass
    (tmp_path / "away").rename(tmp_path / "lib/app.git")
    with project.run("dev", ref) as dev:
        assert (dev.note, text(dev.clone)) == (None, "two\n")
        assert "+An agent's" in dev.clone.git("-C", "vendor/lib", "stash", "show", "--patch")


@needs_bubblewrap
def test_the_checks_have_it_or_report_why_not(project, lib):
    project.ws.do("set_sandbox", engine="auto")
    project.ws.do("set_checks", board="WEB", checks=["echo changed > vendor/lib/lib.py", "grep one vendor/lib/lib.py"])
    good, bad = project.tip("develop"), add(project, "vendor/lib", "1" * 40, None)
    project.ws.do("fetch_repository", board="WEB")
    with Session.open(project.ws.workspace, DAEMON) as session:
        passed, failed = (runner.run(Mirror.of(session, "WEB"), commit) for commit in (good, bad))
    assert (passed.failure, len(passed.results)) == (None, 2)
    assert "vendor/lib lacks files" in failed.failure.log and "has no commit 1111111111" in failed.failure.log


def test_a_submodule_that_was_removed_is_not_committed_again(project):
    with project.run("dev", project.task()) as dev:
        project.person.git("rm", "-q", "vendor/lib", ".gitmodules"), publish(project.person, "develop")
        dev.update_branch(), dev.write_file(path="a.py", text="a"), dev.commit_changes(message="Work")
        assert dev.clone.git("ls-files").split() == ["README", "a.py"]


def test_a_submodule_can_become_a_plain_folder(project):
    with project.run("dev", project.task()) as dev:
        assert dev.search_files(pattern="one")["entries"] == ["vendor/lib/lib.py:1:one"]
        assert dev.list_files(path="vendor/lib")["entries"] == ["vendor/lib/lib.py"]
        project.person.git("rm", "-q", "vendor/lib", ".gitmodules")
        project.person.write("vendor/lib/lib.py", "Ours now\n"), publish(project.person, "develop")
        dev.update_branch()
        assert (text(dev.clone), dev.clone.git("status", "--porcelain")) == ("Ours now\n", "")


def test_a_branch_that_is_rebuilt_after_a_force_push_takes_the_new_pointer(project, lib):
    start = project.person.head
    project.person.write("key", "Leaked"), publish(project.person, "develop")
    with project.run("dev", project.task()) as dev:
        dev.write_file(path="a.py", text="a"), dev.commit_changes(message="Work")
        project.person.git("reset", "-q", "--hard", start), project.origin.git("branch", "-f", "develop", start)
        bump(project, lib, "two\n"), dev.update_branch()
        assert (text(dev.clone), dev.clone.git("diff", "--name-only", "origin/develop")) == ("two\n", "a.py")


def test_an_agent_moves_a_pointer_but_not_to_a_commit_of_its_own(project, lib):
    first, ref = lib.head, project.task()
    bump(project, lib, "two\n")
    with project.run("dev", ref) as dev:
        dev.clone.git("-C", "vendor/lib", "checkout", "-q", first)
    with project.run("dev", ref) as dev:
        assert text(dev.clone) == "one\n"
        dev.commit_changes(message="Go back")
        with clean_checkout(project, dev.push_branch()["commit"]) as fresh:
            assert text(fresh) == "one\n"
        (inner := Clone(dev.clone.path / "vendor/lib")).write("lib.py", "Only here\n"), inner.commit("Mine")
        dev.commit_changes(message="Change the library")
        with pytest.raises(Refused, match=r"vendor/lib.*has no commit"):
            dev.push_branch()
        dev.commit_changes(message="Leave it", squash=True, discard=["vendor/lib"]), dev.push_branch()
        assert (text(dev.clone), dev.clone.git("status", "--porcelain")) == ("one\n", "")
    restore(server := Clone(project.ws.path.with_name("server")), backup(project.ws), "--take-over")
    project.ws.move(ref, "done"), Session.run(project.ws.workspace, DAEMON, clone_removal.sweep)
    shutil.rmtree(dev.clone.path.with_name(".shared"))
    with Project(server, project.origin, project.person).run("dev", ref) as restored:
        for clone in (dev.clone, restored.clone):
            assert "+Only here" in clone.git("-C", "vendor/lib", "log", "--reflog", "--patch")


def test_a_folder_that_a_commit_names_is_not_read_until_an_operator_allows_it(project, tmp_path):
    ws, (origin, private) = project.ws, code_repository(tmp_path / "private", notes="Private\n")
    ref, commit = project.task(), add(project, "loot", private.head, origin.path)
    ws.do("set_repository", board="WEB", url=str(project.origin.path))
    with project.run("dev", ref) as dev:
        assert f"mustered board submodules WEB --allow {origin.path}" in dev.note
        assert (list((dev.clone.path / "loot").iterdir()), text(dev.clone)) == ([], "one\n")
    assert "not fetched" in ws.cli("board", "submodules", "WEB").stdout
    assert any("loot is not checked out" in finding["text"] for finding in ws.do("doctor")["items"])
    with pytest.raises(Forbidden):
        ws.do("allow_submodule", by="dev", board="WEB", url=str(origin.path))
    ws.cli("board", "submodules", "WEB", "--allow", "../private/app.git")
    with project.run("dev", ref) as dev:
        assert (dev.note, text(dev.clone, "loot/notes")) == (None, "Private\n")
    ws.cli("board", "submodules", "WEB", "--forbid", str(origin.path))
    with pytest.raises(Refused, match="has not allowed"), clean_checkout(project, commit):
        pass


def test_no_clone_gets_the_board_or_the_mirror(project):
    ws, (mirror,) = project.ws, project.ws.workspace.private.glob("code/*.git")
    with pytest.raises(Forbidden, match="own folders"):
        ws.do("allow_submodule", board="WEB", url=str(mirror))
    ws.do("allow_submodule", board="WEB", url=str(ws.path)), add(project, "board", ws.head, ws.path)
    with project.run("dev", project.task()) as dev:
        assert ("holds a board" in dev.note, list((dev.clone.path / "board").iterdir())) == (True, [])


@pytest.mark.parametrize("url", ["ext::sh -c true", "--upload-pack=true", "git@localhost:lib.git", ""])
def test_no_other_kind_of_address_is_tried(project, lib, url):
    project.person.write(".gitmodules", f'[submodule "x"]\npath = vendor/lib\nurl = "{url}"\n')
    publish(project.person, "develop")
    with project.run("dev", project.task()) as dev:
        assert "cannot be used" in dev.note or "has not allowed" in dev.note


def test_a_name_cannot_lead_out_of_the_clone(project):
    project.person.write(".gitmodules", '[submodule "../../../out"]\npath = vendor/lib\nurl = ../lib/app.git\n')
    publish(project.person, "develop")
    with project.run("dev", project.task()) as dev:
        assert ("leads out" in dev.note, (dev.clone.path.parent / "out").exists()) == (True, False)


def test_a_new_host_gets_no_request_and_then_no_credential_until_it_is_allowed(project, tmp_path, home, monkeypatch):
    ws, ref, asked = project.ws, project.task(), only_loopback(monkeypatch)
    origin, other = code_repository(tmp_path / "other", notes="Notes\n")
    with code_host(project.origin, TOKEN) as own, code_host(origin, OTHER_TOKEN) as host:
        project.person.git("rm", "-q", "vendor/lib"), publish(project.person, "main", "develop")
        ws.do("set_repository", board="WEB", url=f"{own.url}/app", development="develop", token=TOKEN)
        add(project, "other", other.head, url := f"{host.url}/app")
        (home / ".netrc").write_text(f"machine 127.0.0.1 login ana password {OTHER_TOKEN}\n")
        with (home / ".gitconfig").open("a") as config:
            config.write(f'[http "{url}"]\nextraHeader = Authorization: Bearer own\n')
        for network, cause in ((False, "has not allowed the network"), (True, "is a private address")):
            ws.do("set_sandbox", network=network)
            with project.run("dev", ref) as dev:
                assert (cause in dev.note, host.seen, bool(asked)) == (True, [], network)
        ws.do("allow_address", address=host.url)
        with project.run("dev", ref) as dev:
            assert ("cannot be reached" in dev.note, {credential for _, credential in host.seen}) == (True, {None})
        (home / ".netrc").unlink(), other.git("config", "--global", "--remove-section", f"http.{url}")
        assert "cannot be reached" in ws.do("allow_submodule", board="WEB", url=url)["message"]
        assert {credential for _, credential in host.seen} == {None}
        ws.do("allow_submodule", board="WEB", url=url, token=OTHER_TOKEN)
        with project.run("dev", ref) as dev:
            assert (dev.note, text(dev.clone, "other/notes")) == (None, "Notes\n")


def test_a_public_one_needs_no_word_from_an_operator_where_the_network_allows_it(project, tmp_path):
    origin, other = code_repository(tmp_path / "other", notes="Notes\n")
    with code_host(origin, None) as host:
        project.ws.do("allow_address", address=host.url), add(project, "other", other.head, f"{host.url}/app")
        with project.run("dev", project.task()) as dev:
            assert (dev.note, text(dev.clone, "other/notes")) == (None, "Notes\n")


def test_attaching_a_hosted_repository_allows_no_folder_and_no_strangers_private_address(led, tmp_path, lib):
    origin, person = code_repository(tmp_path)
    with code_host(origin, TOKEN) as own, code_host(Clone(tmp_path / "lib/app.git"), None) as stranger:
        point(person, "folder", lib.head, tmp_path / "lib/app.git"), point(person, "beside", lib.head, "../lib")
        point(person, "stranger", lib.head, f"{stranger.url}/app"), publish(person, "main")
        led.do("set_repository", board="WEB", url=f"{own.url}/app", token=TOKEN)
        assert {each["path"]: each["access"] for each in led.do("list_submodules", board="WEB")["items"]} == {
            "folder": "not fetched",
            "beside": "allowed, with credentials",
            "stranger": "allowed, if it is public",
        }
    assert (stranger.seen, {credential for path, credential in own.seen if path.startswith("/lib/")}) == ([], {None})


def test_the_github_connection_fetches_a_private_one_of_the_same_owner(led, hub, shop, lib, tmp_path, monkeypatch):
    library, person = hub.repository("acme/lib"), code_repository(tmp_path)[1]
    lib.git("push", "-q", str(library.path), "HEAD:main")
    point(person, "vendor/lib", lib.head, "../lib.git"), person.commit("Add the library")
    person.git("push", "-q", str(shop.path), "HEAD:main")
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    assert b"Username" in lib.git("ls-remote", library.url, check=False).stderr
    hub.connect(led)
    assert "lib.git: allowed, with credentials" in led.cli("board", "repo", "WEB", "acme/shop").stderr
    with (project := Project(led, Clone(shop.path), None)).run("dev", project.task()) as dev:
        assert (dev.note, text(dev.clone)) == (None, "one\n")


@needs_lfs
def test_a_submodules_large_files_are_there(project, lib):
    (
        lib.git("lfs", "install", "--local"),
        lib.write(".gitattributes", "*.py filter=lfs\n"),
        bump(project, lib, "large\n"),
    )
    with project.run("dev", project.task()) as dev:
        assert (dev.note, text(dev.clone), dev.clone.git("status", "--porcelain")) == (None, "large\n", "")


@pytest.mark.parametrize(
    ("base", "written", "url"),
    [
        ("https://example.com/acme/app.git", "../lib.git", "https://example.com/acme/lib.git"),
        ("https://example.com/acme/app", "../../other/lib/", "https://example.com/other/lib"),
        ("git@example.com:acme/app.git", "../lib.git", "git@example.com:acme/lib.git"),
        ("git@example.com:app.git", "../lib.git", "git@example.com:lib.git"),
        ("ssh://git@example.com:2222/acme/app", "./lib", "ssh://git@example.com:2222/acme/app/lib"),
        ("/srv/app.git", "../lib.git", "/srv/lib.git"),
        ("https://example.com/app", "../../evil.example/lib", None),
    ],
)
def test_a_relative_address_starts_from_the_repositorys_and_keeps_its_host(base, written, url):
    if url:
        assert submodule_addresses.resolve(base, written) == url
    else:
        with pytest.raises(Invalid, match="leads out"):
            submodule_addresses.resolve(base, written)


def test_what_a_set_up_does_in_a_submodule_is_neither_tested_nor_kept(project):
    setup = "cd vendor/lib; touch built; echo patched > lib.py"
    set_commands(project, "cd vendor/lib; test -f built && grep one lib.py", setup=setup, unsandboxed=True)
    assert results(checked(project)) == ["passed", "passed"]
    with project.run("dev", ref := project.task()) as dev:
        assert (dev.clone.path / "vendor/lib/built").exists()
    project.ws.do("delete_item", ref=ref), project.look()
    assert not dev.clone.path.exists()


@pytest.mark.parametrize(
    ("url", "gets_credentials"),
    [
        ("https://git.example/acme/my%20lib.git", True),
        ("git@git.example:acme/lib.git", True),
        ("ssh://git@git.example/acme/lib", True),
        ("http://git.example/acme/lib", False),
        ("https://git.example/acme/%2e%2e%2fothers%2flib", False),
        ("https://other.example#@git.example/acme/lib", False),
        ("https://other.example?@git.example/acme/lib", False),
        ("other.example:x@git.example/acme/lib", False),
        ("/git.example/acme/lib", False),
    ],
)
def test_an_address_cannot_pass_for_one_of_the_same_owner(url, gets_credentials):
    assert submodule_addresses.is_beside(url, "https://git.example/acme/app.git") == gets_credentials
