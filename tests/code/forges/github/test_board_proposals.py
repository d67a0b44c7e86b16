import pytest

from mustered.daemon import chores
from mustered.features import FEATURES
from mustered.model.errors import Unreachable
from tests.support.clone import Clone, git
from tests.support.github.world import Refusal
from tests.support.notices import standing

CHORE = "code.board_proposals"


@pytest.fixture
def board(hub, led):
    """The workspace's remote, which Ana pushes to with a login of her own."""
    made = hub.repository("acme/board")
    led.git("remote", "add", "origin", made.url.replace("//", f"//ana:{hub.personal_token('ana')}@"))
    return made


def findings(ws, **caller):
    return [(f["level"], f["text"]) for f in ws.do("doctor", **caller)["items"] if f["topic"] == "board on GitHub"]


def test_each_proposal_opens_as_a_pull_request_once(hub, led, board):
    hub.connect(led)
    merged, closed = (
        led.do("create_item", by="dev", title=title, propose=True)["proposal"]
        for title in ("Ask @everyone, fixes #1 ```", "Drop the tests")
    )
    led.chore(CHORE)
    assert board.head(f"mustered-proposal/{merged}") is None
    led.do("sync", yes=True)
    led.chore(CHORE)
    pulls = {pull.head.partition("/")[2]: pull for pull in board.pulls.values()}
    assert pulls.keys() == {merged, closed}
    outside, inside = pulls[merged].body.split("````text")
    assert "@everyone" in inside and "@everyone" not in outside
    assert (
        f"Pull request: {hub.url}/acme/board/pull/{pulls[merged].number}" in led.cli("proposal", "show", merged).stdout
    )

    led.chore(CHORE)
    hub.calls.clear()
    led.chore(CHORE)
    assert hub.calls == []

    board.merge(pulls[merged].number, by="bo")
    git(board.path, "branch", "-D", f"mustered-proposal/{closed}")
    led.do("sync")
    led.wait(hours=2)
    led.chore(CHORE)
    assert led.get("WEB-1")["title"].startswith("Ask")
    assert (len(board.pulls), board.head(f"mustered-proposal/{closed}")) == (2, None)


def test_a_protected_board_gets_one_rolling_pull_request_and_another_once_that_is_merged(hub, led, board):
    led.do("sync", yes=True)
    hook = Clone(board.path).write("hooks/pre-receive", "#!/bin/sh\n! grep -q refs/heads/main\n")
    hook.chmod(0o755)
    board.protections["main"] = {}
    hub.connect(led)

    def change():
        led.new()
        trouble = led.do("sync")["trouble"]
        led.chore(CHORE)
        return trouble

    change()
    assert f"merge {hub.url}/acme/board/pull/1 into main" in change()
    assert [(pull.state, pull.commit) for pull in board.pulls.values()] == [("open", led.head)]
    board.merge(1, by="bo", method="squash")
    change()
    assert "pull/2 into main" in led.do("sync")["trouble"]
    assert [pull.state for pull in board.pulls.values()] == ["closed", "open"]
    assert [level for level, _ in findings(led)] == ["ok", "note"]


def test_doctor_finds_that_the_server_cannot_push_or_open_pull_requests(hub, shop, led, board):
    hub.install("acme", only=[shop])
    hub.connect(led)
    assert findings(led) == [("note", "nobody has agreed to publish it to acme/board")]
    led.do("sync", yes=True)
    led.do("create_item", title="An idea", propose=True)
    led.chore(CHORE)
    assert ["do not cover acme/board" in alert for alert in standing(led)] == [True]
    board.people["ana"] = "read"
    found = findings(led)
    assert [(level, text.partition(":")[0]) for level, text in found] == [
        ("fault", "the server cannot push to acme/board"),
        ("fault", "proposals cannot open as pull requests"),
    ]
    assert "Write access to repository not granted" in found[0][1]

    # A page does not wait for GitHub: it has what was last found, until the chore looks again.
    board.people["ana"], hub.installations[0].only = "admin", None
    signed_in = {"member_id": led.do("get_member", handle="ana")["id"]}
    assert findings(led, caller=signed_in) == found
    led.wait(minutes=6)
    led.chore(CHORE)
    assert findings(led, caller=signed_in) == [("ok", "the server can push to acme/board")]
    assert git(board.path, "branch", "--format=%(refname:short)").split() == ["main", board.pulls[1].head]


def test_a_tick_fires_schedules_although_a_proposal_cannot_be_opened(hub, led, board):
    hub.connect(led)
    led.do("create_recurring", title="Report", schedule="daily at 08:00")
    led.chore("automation.scheduler")
    led.do("sync", yes=True)
    led.do("create_item", title="An idea", propose=True)
    led.wait(days=1)
    hub.refusing = Refusal(502, "Server Error")
    with pytest.raises(Unreachable, match="Server Error"):
        chores.do_all(led.workspace, FEATURES)
    assert [item["title"] for item in led.do("list_items")["items"]] == ["Report"]
