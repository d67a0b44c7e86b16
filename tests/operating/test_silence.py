"""Other clones notice a leader that has gone."""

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


def test_a_remote_that_refuses_the_heartbeat_raises_no_alarm(team):
    team.remote.write("hooks/pre-receive", "#!/bin/sh\n! grep -q refs/mustered/\n").chmod(0o755)
    assert [later(team, 0, alive=True), later(team, 60, alive=True)] == [[], []]


def test_the_boards_own_receive_hook_lets_a_heartbeat_in(team):
    team.remote.cli("hooks", "install")
    team.ana.chore(BEAT)
    assert team.remote.git("for-each-ref", "refs/mustered/alive")
