"""A board that keeps pictures in Git LFS."""

import base64

import pytest

from mustered.model.errors import MusteredError, Refused
from tests.support.attachments import PICTURE, attach, needs_lfs, stored
from tests.support.code_host import code_host
from tests.support.hosted import Hosted

pytestmark = needs_lfs


@pytest.fixture
def team(team):
    """Only Ana's git knows the filter."""
    team.ana.git("lfs", "install", "--local", "--skip-repo")
    team.ana.write(".gitattributes", "*.png filter=lfs diff=lfs merge=lfs -text\n")
    team.ana.commit()
    team.ana.new()
    team.ana.do("sync"), team.bo.do("sync")
    return team


def picture(ws, path):
    return base64.b64decode(ws.do("read_attachment", path=path)["image"])


def by_hand(ws, data=PICTURE):
    ws.write(path := ws.get("WEB-1")["path"].removesuffix(".md") + "/shot.png", data)
    ws.commit()
    return path


def on_remote(team):
    return {file.read_bytes() for file in (team.remote.path / "lfs/objects").glob("*/*/*")}


@pytest.mark.parametrize("in_system_config", [True, False])
def test_a_picture_reaches_every_clone_its_pages_and_its_exports(team, tmp_path, monkeypatch, in_system_config):
    ana, bo = team.ana, team.bo
    if in_system_config:
        monkeypatch.delenv("GIT_CONFIG_NOSYSTEM")
        monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(tmp_path / "system"))
        bo.git("lfs", "install", "--system", "--skip-repo")
    path, bos = by_hand(ana), attach(bo, "WEB-1", "bo.png", PICTURE + b"bo")
    assert stored(bo, bos).startswith(b"version https://git-lfs")
    team.sync()
    assert on_remote(team) == {PICTURE, PICTURE + b"bo"} and (ana.path / bos).read_bytes() == PICTURE + b"bo"
    assert ((bo.path / path).read_bytes() == PICTURE) == in_system_config

    fresh = team.remote.clone(tmp_path / "fresh")
    with Hosted(fresh) as server:
        assert server.http("ana").get(f"/api/files/{path}").content == picture(bo, path) == PICTURE
    fresh.cli("export", "site", "-o", str(tmp_path / "site"))
    assert {file.read_bytes() for file in (tmp_path / "site").rglob("*.png")} == on_remote(team)


def test_a_pointer_that_went_without_its_content_stops_nothing_and_is_made_whole(team):
    team.bo.git("lfs", "install", "--local", "--skip-repo")
    path = by_hand(team.ana)
    team.ana.git("push", "--no-verify")
    team.bo.do("sync")
    with pytest.raises(Refused, match="this clone lacks its content"):
        picture(team.bo, path)
    assert path in team.bo.do("export_workspace")["left_out"][0]
    attach(team.ana, "WEB-1", "proposed.png", PICTURE * 2, propose=True)
    team.ana.git("push", "--no-verify", "--all")
    team.ana.do("sync")
    assert picture(team.bo, path) == PICTURE and PICTURE * 2 in on_remote(team)


def test_no_pointer_goes_before_its_content_also_to_the_proposal_for_a_protected_branch(team):
    ana, before, _ = team.ana, team.remote.head, by_hand(team.ana)
    with code_host(team.remote, "pass") as host:
        ana.git("remote", "set-url", "origin", f"{host.url}/app.git")
        ana.git("config", "credential.helper", "!echo username=ana; echo password=pass; :")
        host.is_full = True
        with pytest.raises(MusteredError, match="Over the data quota"):
            ana.do("sync", yes=True)
        assert team.remote.head == before and "quota" in ana.do("get_sync")["trouble"]
        host.is_full, _ = False, team.protect()
        assert ana.do("sync")["proposal"] and on_remote(team) == {PICTURE}


def test_a_commit_cannot_choose_the_server(team, tmp_path):
    elsewhere = team.remote.clone(tmp_path / "elsewhere.git", "--bare").path
    team.ana.write(".lfsconfig", f"[lfs]\nurl = {elsewhere.as_uri()}\n")
    by_hand(team.ana)
    with pytest.raises(Refused, match=r"\.lfsconfig names a server"):
        team.ana.do("sync")
    team.ana.git("config", "lfs.url", elsewhere.as_uri())
    team.ana.do("sync")
    assert [file.read_bytes() for file in elsewhere.glob("lfs/objects/*/*/*")] == [PICTURE]


def test_two_versions_of_a_picture_are_both_kept(team):
    team.bo.git("lfs", "install", "--local", "--skip-repo")
    by_hand(team.ana)
    team.ana.do("sync"), team.bo.do("sync")
    by_hand(team.ana, PICTURE + b"ana"), by_hand(team.bo, PICTURE + b"bo")
    team.ana.do("sync"), team.bo.do("sync")
    kept = {picture(team.bo, path) for path in team.bo.get("WEB-1")["attachments"]}
    assert kept == {PICTURE + b"ana", PICTURE + b"bo"}
