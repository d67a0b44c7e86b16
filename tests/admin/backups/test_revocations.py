"""A restore brings back nothing that was revoked after the backup."""

import random

import pytest

from mustered.daemon import syncer
from mustered.model.errors import Unauthenticated
from mustered.store.session import DAEMON, Session
from mustered.store.state import credentials, state
from mustered.store.state.credentials import Kind
from mustered.store.state.records import OPERATORS
from tests.support import routines
from tests.support.backups import backup, restore
from tests.support.clone import Clone, eventually
from tests.support.hosted import Hosted
from tests.support.team import Team

UNKNOWN = "No record of revocations"


def key_ids(ws):
    return {key["id"] for key in ws.do("list_keys")["items"]}


def test_a_lost_machines_revocations_hold_at_every_door(team, tmp_path):
    ana = team.ana
    team.remote.cli("hooks", "install")
    routines.add(ana), ana.do("add_operator", handle="bo")
    with Hosted(ana) as hosted:
        kept, leaked = ana.do("create_key"), ana.do("create_key")
        scraper, hook = ana.do("create_metrics_token")["token"], ana.do("create_routine_webhook", name="digest")
        worker, link = ana.do("create_worker_key")["id"], ana.do("create_signin_link")["url"].removeprefix(hosted.url)
        file = backup(ana)
        assert hosted.http().get(link).status_code == 303
    ana.do("revoke_key", id=leaked["id"]), ana.do("revoke_worker_key", id=worker)
    ana.do("create_metrics_token"), ana.do("create_routine_webhook", name="digest")
    ana.do("remove_operator", handle="bo"), ana.do("sync")

    said = restore(server := Clone(tmp_path / "server"), file, "--take-over")
    assert "key (1), metrics token (1), operator (1), sign-in link (1), webhook (1), worker key (1)." in said
    assert UNKNOWN not in said
    assert (server.do("list_operators")["items"], server.do("list_workers")["keys"]) == (["ana"], [])
    with Hosted(server) as hosted:

        def status(method, path, secret):
            return hosted.http().request(method, path, headers={"Authorization": f"Bearer {secret}"}).status_code

        assert status("GET", "/api/items", kept["key"]) == 200
        assert status("GET", "/api/items", leaked["key"]) == 401
        assert status("GET", "/metrics", scraper) == 401
        assert status("POST", "/hooks/routines/digest", hook["secret"]) == 401
        assert hosted.http().get(link).status_code == 401


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_clone_with_no_remote_remembers_its_own(led, is_damaged):
    kept, leaked = led.do("create_key")["id"], led.do("create_key")["id"]
    file = backup(led)
    led.do("revoke_key", id=leaked)
    if is_damaged:
        led.tick()
        state.file(led.workspace).write_bytes(b"damaged" * 1000)
    for _ in range(2):
        assert UNKNOWN not in restore(led, file, "--replace", "--take-over")
        assert key_ids(led) == {kept}


def test_signing_out_holds(led):
    def signed_in(session):
        return credentials.authenticate(session.state, Kind.BROWSER, secret, session.now)

    secret, _ = Session.run(
        led.workspace, DAEMON, lambda s: credentials.issue(s.state, Kind.BROWSER, s.view.member("ana"), s.now)
    )
    file = backup(led)
    Session.run(led.workspace, DAEMON, lambda session: credentials.sign_out(session.state, secret))
    restore(led, file, "--replace")
    with pytest.raises(Unauthenticated):
        Session.run(led.workspace, DAEMON, signed_in)


def test_a_remote_that_refuses_the_list_stops_no_sync_and_is_asked_again(team, tmp_path):
    ana, hook = team.ana, team.remote.write("hooks/pre-receive", "#!/bin/sh\n! grep revoked/.*/all >> refused\n")
    hook.chmod(0o755)
    key, file = ana.do("create_key")["id"], backup(ana)
    ana.do("revoke_key", id=key), ana.new()
    assert [ana.do("sync")["trouble"] for _ in range(4)] == [None] * 4
    # Twice, if the five minutes that it waits happen to end just now.
    assert (team.remote.head, len((team.remote.path / "refused").read_text().splitlines()) <= 2) == (ana.head, True)
    assert "refuses the list" in ana.cli("doctor").stdout
    assert UNKNOWN in restore(Clone(tmp_path / "early"), file)
    hook.unlink(), ana.wait(minutes=5), ana.do("sync")
    assert "refuses the list" not in ana.cli("doctor").stdout
    assert "key (1)" in restore(Clone(tmp_path / "late"), file)


@pytest.mark.parametrize("stops", [False, True])
def test_a_server_pushes_a_revocation_at_once_and_before_it_stops(team, tmp_path, monkeypatch, stops):
    monkeypatch.setattr(syncer, "FETCH_SECONDS", 3600)
    monkeypatch.setattr(syncer, "_LOOK_SECONDS", 3600 if stops else 0.05)
    key, file = team.ana.do("create_key")["id"], backup(team.ana)
    with Hosted(team.ana):
        if not stops:
            team.ana.new(), eventually(lambda: team.remote.head == team.ana.head)
        team.ana.do("revoke_key", id=key)
        eventually(lambda: stops or team.remote.git("for-each-ref", "refs/mustered/revoked"))
    assert "key (1)" in restore(Clone(tmp_path / "server"), file)


def test_a_trial_revokes_nothing_elsewhere_until_it_leads(team, tmp_path):
    key, file = team.ana.do("create_key")["id"], backup(team.ana)
    restore(trial := Clone(tmp_path / "trial"), file)
    trial.do("revoke_key", id=key), trial.do("sync")
    restore(second := Clone(tmp_path / "second"), file)
    trial.tick(take_over=True), trial.do("sync")
    restore(third := Clone(tmp_path / "third"), file)
    assert (key_ids(second), key_ids(third)) == ({key}, set())


def test_the_successor_of_an_installation_that_never_led_counts_too(team, tmp_path):
    key, file = team.bo.do("create_key")["id"], backup(team.bo)
    restore(successor := Clone(tmp_path / "successor"), file)
    successor.do("revoke_key", id=key), successor.do("sync")
    assert "key (1)" in restore(Clone(tmp_path / "third"), file)


def test_a_board_that_got_its_remote_after_the_backup_is_asked_there_too(led, tmp_path):
    key, file = led.do("create_key")["id"], backup(led)
    led.do("revoke_key", id=key)
    remote = Team.around(led).remote
    assert "key (1)" in restore(remote.clone(tmp_path / "server"), file)
    assert "--unshallow" in restore(remote.clone(tmp_path / "shallow", "--depth=1"), file, code=1)
    (offline := remote.clone(tmp_path / "offline")).git("remote", "set-url", "origin", str(tmp_path / "gone.git"))
    assert UNKNOWN in restore(offline, file)


def test_nothing_is_pushed_to_a_remote_that_nobody_agreed_to(team, tmp_path):
    stranger = team.remote.clone(tmp_path / "cy", user="ana")
    stranger.do("revoke_key", id=stranger.do("create_key")["id"]), stranger.do("sync")
    assert stranger.git("for-each-ref", "refs/mustered/revoked")
    assert not team.remote.git("for-each-ref", "refs/mustered/revoked")


def test_the_server_chooses_no_operator_in_place_of_the_removed_ones(led):
    led.add("bo")
    file = backup(led)
    led.do("add_operator", handle="bo"), led.do("remove_operator", handle="ana")
    assert "mustered operator add" in restore(led, file, "--replace")
    with state.opened(led.workspace) as db:
        assert (led.do("list_operators")["items"], bool(OPERATORS.keys(db))) == ([], True)


@pytest.mark.parametrize("seed", range(2))
def test_a_restore_keeps_exactly_the_rights_that_were_held_from_its_backup_on(led, seed):
    rng, people = random.Random(seed), ["bo", "cy", "di"]
    for handle in people:
        led.add(handle)
    held, backups = set(), []
    for _ in range(3):
        for handle in rng.choices(people, k=6):
            if rng.random() < 0.6:
                led.do("add_operator", handle=handle), held.add(handle)
            else:
                led.do("remove_operator", handle=handle), held.discard(handle)
                for _, since in backups:
                    since.discard(handle)
        backups.append((backup(led, folder=f"backup-{len(backups)}"), set(held)))
    for file, since in rng.sample(backups, len(backups)):
        restore(led, file, "--replace")
        assert set(led.do("list_operators")["items"]) == {"ana", *since}


@pytest.mark.parametrize("loss", ["no remote", "the list is gone", "the list is behind"])
def test_without_the_list_no_key_comes_back_unless_that_is_asked_for(led, tmp_path, loss):
    remote = None if loss == "no remote" else Team.around(led).remote
    kept, leaked = led.do("create_key")["id"], led.do("create_key")["id"]
    led.do("create_worker_key"), led.add("cy"), led.do("add_operator", handle="cy")
    if loss == "the list is behind":
        backup(led, folder="earlier"), led.do("revoke_key", id=led.do("create_key")["id"])
        remote.write("hooks/pre-receive", "#!/bin/sh\n! grep -q revoked/\n").chmod(0o755)
    file = backup(led)
    led.do("revoke_key", id=leaked)
    if loss == "the list is gone":
        for ref in remote.git("for-each-ref", "--format=%(refname)", "refs/mustered/revoked").split():
            remote.git("update-ref", "-d", ref)
    server = Clone(tmp_path / "server")
    for _ in range(2):
        assert "--keep-keys" in restore(server, file, "--replace")
        assert (key_ids(server), server.do("list_workers")["keys"]) == (set(), [])
        assert "cy" not in server.do("list_operators")["items"]
    restore(server, file, "--replace", "--keep-keys")
    assert key_ids(server) == {kept, leaked}


@pytest.mark.parametrize("is_move", [False, True])
def test_keys_come_back_where_nothing_was_ever_revoked(led, tmp_path, is_move):
    if not is_move:
        Team.around(led)
    key = led.do("create_key")["id"]
    restore(server := Clone(tmp_path / "server"), backup(led, *["--move"] * is_move))
    assert key_ids(server) == {key}
