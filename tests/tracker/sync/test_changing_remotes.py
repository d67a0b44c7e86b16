"""A remote that moves, goes, or was made with a README."""

import pytest

from mustered.model.errors import NotFound, Refused, Rewritten, Unconfirmed
from tests.support.browsers import signed_in_as
from tests.support.clone import Clone, git
from tests.support.hosted import Hosted
from tests.support.project import code_repository

STARTER = {"README.md": "# board\n", "LICENSE": "Ours\n", ".gitignore": "*.pyc\n"}


def empty(folder):
    git(folder.parent, "init", "-q", "--bare", folder.name)
    return Clone(folder)


def publish(ws, remote):
    ws.do("set_remote", url=str(remote.path))
    return ws.do("sync", yes=True)


def test_a_remote_that_has_been_synced_with_can_be_changed_and_removed(led, tmp_path):
    publish(led, old := empty(tmp_path / "old.git"))
    led.git("config", "remote.origin.pushurl", str(old.path))
    with Hosted(led) as server:
        page = signed_in_as(server, "ana").get("/settings").text
    assert ("PUT /api/sync/remote" in page, "DELETE /api/sync/remote" in page) == (True, True)
    moved = Clone(old.path.rename(tmp_path / "new.git"))
    led.new(), led.do("set_remote", url=str(moved.path))
    with pytest.raises(Unconfirmed, match=r"new\.git"):
        led.do("sync")
    led.do("sync", yes=True)
    assert moved.git("rev-parse", "main") == led.head
    led.do("remove_remote")
    assert led.do("get_sync")["remote"] is None
    with pytest.raises(NotFound):
        led.do("remove_remote")
    assert led.do("set_remote", url=str(moved.path))["enabled"] is False


@pytest.mark.parametrize("has_synced", [False, True])
def test_the_board_joins_a_remote_that_was_made_with_a_readme(led, tmp_path, has_synced):
    ref, readme = led.new(), (led.path / "README.md").read_text()
    if has_synced:
        publish(led, empty(tmp_path / "old.git"))
    remote, _ = code_repository(tmp_path / "host", **STARTER)
    first, head = remote.git("rev-parse", "main"), led.head
    led.do("set_remote", url=str(remote.path))
    with pytest.raises(Unconfirmed):
        led.do("sync")
    assert led.head == head
    assert "LICENSE" in " ".join(led.do("sync", yes=True)["did"])
    assert (remote.git("rev-parse", "main"), remote.git("merge-base", "main", first)) == (led.head, first)
    assert [(led.path / name).read_text() for name in ("LICENSE", "README.md")] == ["Ours\n", readme]
    led.tick(), led.new(), led.do("sync")
    teammate = remote.clone(tmp_path / "bo")
    assert (ref in teammate.refs(), teammate.problems(), led.git("status", "--short")) == (True, [], "")
    assert teammate.story() == led.story()


def test_a_repository_with_other_work_is_refused_with_advice_and_never_followed(led, tmp_path):
    publish(led, empty(tmp_path / "old.git"))
    remote, _ = code_repository(tmp_path / "host", **STARTER, **{"app.py": "print()\n"})
    head = led.head
    led.do("set_remote", url=str(remote.path))
    for choice in ("yes", "follow"):
        with pytest.raises(Refused, match=r"app\.py") as refusal:
            led.do("sync", **{choice: True})
    assert ("empty repository" in refusal.value.hint, led.head) == (True, head)


def test_a_remote_that_is_made_anew_gets_nothing_back_unasked(led, tmp_path):
    publish(led, remote := empty(tmp_path / "old.git"))
    _, person = code_repository(tmp_path / "host", **STARTER)
    person.git("push", "-qf", str(remote.path), "HEAD:main")
    with pytest.raises(Unconfirmed, match="gone from"):
        led.do("sync")
    led.do("sync", yes=True)
    assert remote.git("rev-parse", "main") == led.head


def test_a_move_to_a_purged_copy_does_not_push_back_what_was_purged(led, tmp_path):
    clean, purged = led.head, empty(tmp_path / "purged.git")
    led.new("A secret"), publish(led, empty(tmp_path / "old.git"))
    led.git("push", "-q", str(purged.path), f"{clean}:refs/heads/main")
    led.do("remove_remote")
    with pytest.raises(Rewritten):
        publish(led, purged)
