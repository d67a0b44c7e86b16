"""Other clones notice a leader that has gone."""

import pytest

from tests.support.hosted import Hosted

BEAT = "daemon.heartbeat"


def later(team, minutes, *, alive):
    team.ana.wait(minutes=minutes), team.bo.wait(minutes=minutes)
    if alive:
        team.ana.chore(BEAT)
    team.bo.do("sync")
    return [found["text"] for found in team.bo.do("doctor")["items"] if found["level"] == "fault"]


def test_an_idle_leader_raises_no_alarm_and_a_silent_one_does_on_every_door(team):
    head, bo = team.remote.head, team.bo
    team.ana.wait(hours=-3)  # Her clock is wrong, which a second beat makes up for.
    later(team, 0, alive=True)
    assert [later(team, 19, alive=True), later(team, 19, alive=True)] == [[], []]
    assert (team.remote.head, team.remote.git("branch", "--format=%(refname)")) == (head, "refs/heads/main")
    bo.wait(hours=1)
    assert bo.cli("list").stderr == "", "a clone that has not fetched knows of no silence"

    (fault,) = later(team, 0, alive=False)
    assert "has been silent since" in fault
    assert fault in bo.cli("list").stderr
    with Hosted(bo) as hosted:
        browser = hosted.http()
        assert fault[1:] in browser.get(bo.do("create_signin_link")["url"], follow_redirects=True).text
        assert "mustered_leader_silent 1.0" in browser.get("/metrics").text
    assert later(team, 5, alive=True) == []


@pytest.mark.parametrize("refuses_force", ["false", "true"])
def test_silence_is_noticed_through_a_remote_that_takes_only_branches(team, refuses_force):
    team.remote.write("hooks/pre-receive", "#!/bin/sh\n! grep -q refs/mustered/\n").chmod(0o755)
    team.remote.git("config", "receive.denyNonFastForwards", refuses_force)
    assert [later(team, 0, alive=True), later(team, 30, alive=True), later(team, 30, alive=True)] == [[], [], []]
    assert ["has been silent since" in fault for fault in later(team, 30, alive=False)] == [True]


def test_a_remote_that_refuses_every_heartbeat_is_the_leaders_fault_and_raises_no_false_alarm(team):
    team.remote.write("hooks/pre-receive", "#!/bin/sh\ngrep -q refs/heads/main\n").chmod(0o755)
    assert [later(team, 0, alive=True), later(team, 60, alive=True)] == [[], []]
    assert "refuses this leader's heartbeat" in team.ana.cli("doctor", code=1).stdout


def test_the_boards_own_receive_hook_lets_a_heartbeat_in(team):
    team.remote.cli("hooks", "install")
    team.ana.chore(BEAT)
    assert team.remote.git("for-each-ref", "refs/mustered/alive")
