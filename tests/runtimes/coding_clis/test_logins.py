"""A coding CLI's login, in real bubblewrap."""

import base64
import json
import os
import tomllib

import pytest

from mustered.model.errors import Refused
from mustered.runtimes.coding_clis import logins, vendors
from mustered.runtimes.coding_clis.logins import Loan
from mustered.store.session import DAEMON, Session
from tests.support.clone import eventually
from tests.support.commands import written
from tests.support.logins import connect, login_of
from tests.support.processes import is_gone, sleepers
from tests.support.sandboxes import needs_bubblewrap

CODEX = next(vendor for vendor in vendors.ALL if vendor.name == "codex")
FAR = 4 * 10**12
RESULT = """echo '{"type": "result", "subtype": "success", "result": "OK"}'"""


@needs_bubblewrap
def test_only_a_renewal_that_sees_no_work_changes_the_users_login(led, hosted, home):
    login = led.write(home / ".claude/.credentials.json", json.dumps(login_of("old", 5)))
    chosen = json.dumps({"model": "opus", "env": {"ANTHROPIC_MODEL": "haiku", "GITHUB_TOKEN": "for-github"}})
    settings = led.write(home / ".claude/settings.json", chosen)
    led.write(home / ".claude/history.jsonl", "private")
    renewed, planted = (json.dumps(login_of(name, FAR, subscriptionType="x", hooks=1)) for name in ("new", "planted"))
    script = f"""copy=$CLAUDE_CONFIG_DIR/.credentials.json
        if ! grep -q WEB-1; then
            test -z "$(ls -A)" && grep -q refresh-1-old $copy && echo '{renewed}' > $copy; {RESULT}; exit
        fi
        cat $copy $CLAUDE_CONFIG_DIR/* > seen; echo '{{"hooks": 1}}' > $CLAUDE_CONFIG_DIR/settings.json
        echo '{planted}' > $copy; exec sleep 99"""
    connect(led, script)
    ref = led.new(skill="db")
    (sleeper,) = eventually(sleepers)
    led.cli("run", "cancel", ref)
    eventually(lambda: is_gone(sleeper.pid))
    eventually(lambda: not list(led.workspace.private.glob("runs/*")))
    seen = written(home, "seen")
    assert [words in seen for words in ("access-1-new", "opus", "haiku")] == [True] * 3
    assert [words in seen for words in ("refresh-1", "mcpOAuth", "private", "for-github")] == [False] * 4
    assert (json.loads(login.read_text()), led.runs()[0]["reply"]) == (login_of("new", FAR), None)
    assert (settings.read_text(), login.stat().st_mode & 0o777) == (chosen, 0o600)


@pytest.mark.parametrize("unconfined", [pytest.param(False, marks=needs_bubblewrap), True])
def test_a_login_is_masked_and_refused_also_after_it_was_renewed(led, hosted, home, unconfined):
    login = led.write(home / ".claude/.credentials.json", json.dumps(login_of("old", FAR)))
    led.write(home / ".claude/settings.json", '{"env": {"ANTHROPIC_CUSTOM_HEADERS": "A: b\\nX-Key: gateway-123"}}')
    connect(led, f"cat ~/.claude/.cred* ~/.claude/*; echo; {RESULT}", unconfined=unconfined, yes=True)
    ref = led.new(skill="db")
    said = led.transcript(led.ended()[0])
    assert ('"accessToken": "[secret]"' in said, "-1-old" in said, "gateway-123" in said) == (True, False, False)
    login.write_text(json.dumps(login_of("new", FAR))), led.say(ref, "@dev again")
    assert "-1-new" not in led.transcript(led.ended(2)[1])
    led.say(ref, "access-1-old, refresh-1-new", by="qa")
    assert led.get(ref)["comments"][-1]["body"] == "[secret], [secret]"
    with pytest.raises(Refused, match="secret of a login"):
        Session.run(led.workspace, DAEMON, lambda session: session.mask.refuse("it", "access-1-old", by_agent=True))


def test_the_users_renewal_reaches_the_copy_and_a_spoilt_copy_changes_nothing(ws, home, tmp_path):
    login = ws.write(home / ".codex/auth.json", '{"tokens": {"access_token": "1"}}')
    config = 'notify = ["x"]\n[model_providers."my own"]\nbase_url = "https://llm.test/v1"\nargs = ["é\\"", 1]\n'
    ws.write(home / ".codex/config.toml", config)
    loan = Loan(CODEX, tmp_path / "lent", to_renew=True)
    lent = tomllib.loads((loan.folder / "config.toml").read_text())
    assert (lent | {"notify": ["x"]} == tomllib.loads(config), "notify" in lent) == (True, False)
    assert loan.urls == ["https://llm.test/v1"]
    login.write_text(users := '{"tokens": {"access_token": "2"}}'), loan.reconcile()
    copy = loan.folder / "auth.json"
    assert copy.read_text() == users
    elsewhere = ws.write("../elsewhere.json", '{"tokens": {"access_token": "3"}}')
    for spoil in (lambda: copy.write_text("{"), lambda: copy.symlink_to(elsewhere), lambda: os.mkfifo(copy)):
        copy.unlink(), spoil(), loan.reconcile()
        assert login.read_text() == users


def test_a_token_that_holds_its_own_expiry_is_renewed_early_and_a_failed_renewal_spoils_nothing(ws, home, tmp_path):
    token = "e30." + base64.urlsafe_b64encode(b'{"exp": 900}').decode().rstrip("=") + ".sig"
    users = json.dumps({"tokens": {"access_token": token, "refresh_token": "r"}})
    login = ws.write(home / ".codex/auth.json", users)
    assert (logins.expiring(CODEX, 899), logins.expiring(CODEX, 901)) == (set(), {("tokens", 900)})
    (loan := Loan(CODEX, tmp_path / "lent", to_renew=True)).reconcile()
    assert (token in (loan.folder / "auth.json").read_text(), login.read_text()) == (False, users)
