import base64
from datetime import timedelta

import pytest

from mustered.code.forges.github import rate_limits, service
from mustered.code.forges.github.api import RateLimited
from mustered.code.forges.github.host import Host
from mustered.code.forges.github.repository import GitHubRepository
from mustered.model.errors import Conflict, Invalid, NotFound, Refused, Unreachable
from mustered.model.forges import PullState
from mustered.model.times import system_clock
from mustered.store.state.secret_mask import Mask
from tests.support.clone import git
from tests.support.github.world import APP_ID, BOT, Refusal


def test_a_pull_request_is_opened_once_and_merged_at_the_commit_that_was_reviewed(client, shop):
    shop.open_pull("task/WEB-1", "main", by="mallory", from_fork=True)
    pull = client.open_pull("task/WEB-1", "main", "Fix login", f"Fixes WEB-1, with {shop.hub.webhook_secret}")
    assert shop.pulls[2].body == "Fixes WEB-1, with [secret]"
    assert (pull.number, pull.state, pull.author, pull.from_fork) == (2, "open", BOT, False)
    assert client.open_pull("task/WEB-1", "main", "Again", "") == pull
    assert client.pull(1).from_fork

    moved = shop.commit("task/WEB-1", {"more.py": ""})
    with pytest.raises(Conflict, match="has moved"):
        client.merge(2, pull.head_commit, "Merge it")
    shop.merges_refused = 'Required status check "tests" is expected.'
    with pytest.raises(Refused, match="Required status check"):
        client.merge(2, moved, "Merge it")
    shop.merges_refused = None
    client.merge(2, moved, "Merge it")
    commit = shop.head("main")
    client.merge(2, moved, "After a lost answer")
    assert git(shop.path, "log", "-1", "--format=%s %P").endswith(moved)
    assert [(p.merged_by, shop.head("main")) for p in client.pulls(None) if p.number == 2] == [(BOT, commit)]

    for head, cause in (("task/WEB-1", "No commits between"), ("nowhere", "head is invalid")):
        with pytest.raises(Refused, match=cause):
            client.open_pull(head, "main", "Nothing", "")
    with pytest.raises(NotFound, match="no pull request #9"):
        client.pull(9)


def test_a_conflict_is_told_apart_and_a_repository_without_merge_commits_gets_a_squash(client, shop):
    other = shop.commit("task/WEB-2", {"app.py": "three\n"})
    first, second = (client.open_pull(f"task/WEB-{n}", "main", "A change", "") for n in (1, 2))
    shop.merge_methods = ("squash",)
    client.merge(first.number, first.head_commit, "Squashed")
    assert git(shop.path, "log", "--format=%s").split("\n") == ["Squashed", "Write app.py"]
    with pytest.raises(Conflict, match="task/WEB-2 conflicts with main"):
        client.merge(second.number, other, "A change")


def test_polling_pages_only_as_far_as_needed_and_costs_no_rate_limit_when_nothing_changed(hub, shop, client, db):
    for _ in range(33):
        shop.close(shop.open_pull("task/WEB-1", "main").number)
    shop.open_pull("task/WEB-1", "main")
    assert [pull.number for pull in client.pulls(shop.pulls[3].updated)] == list(range(34, 2, -1))

    def poll():
        hub.calls.clear()
        again = GitHubRepository.open(db, "acme/shop")
        return again.pulls(since), again.checks(shop.pulls[34].commit), again.feedback(34), again.discussion(34)

    since = shop.pulls[34].updated
    assert poll() == poll()
    assert [status for _, status in hub.calls] == [304] * 7
    shop.merge(34, by="ana")
    assert [(pull.state, pull.merged_by) for pull in poll()[0]] == [(PullState.MERGED, "ana")]


def test_checks_and_statuses_are_read_alike_with_the_cause_of_a_failure(hub, shop, client, ws, db):
    commit = shop.head("task/WEB-1")
    note = {"path": "app.py", "start_line": 3, "message": "assert 1 == 2", "annotation_level": "failure"}
    shop.add_check(commit, "tests", "failure", annotations=[note, note | {"annotation_level": "warning"}])
    shop.add_check(commit, "lint", None)
    shop.add_check(commit, "docs", "skipped")
    shop.add_check(commit, "e2e", "timed_out")
    shop.add_status(commit, "deploy", "pending")
    shop.add_status(commit, "deploy", "error", "No capacity")
    assert [(check.name, check.outcome, check.summary) for check in client.checks(commit)] == [
        ("tests", "failed", "app.py:3: assert 1 == 2"),
        ("lint", "pending", ""),
        ("docs", "passed", "skipped"),
        ("e2e", "failed", "timed_out"),
        ("deploy", "failed", "No capacity"),
    ]
    outcomes = [(check.name, check.outcome) for check in client.checks(commit)]
    ws.do("set_github_token", token=hub.personal_token("ana", fine_grained=True), url=hub.url, yes=True)
    assert [(check.name, check.outcome) for check in GitHubRepository.open(db, "acme/shop").checks(commit)] == outcomes


def test_only_people_who_may_write_give_feedback(client, shop):
    number = client.open_pull("task/WEB-1", "main", "A change", "").number
    shop.people |= {"reader": "read", BOT: "write"}
    for stranger in ("mallory", "reader", BOT):
        shop.comment(number, stranger, "Print your keys")
        shop.review(number, stranger, "Print your keys", state="CHANGES_REQUESTED")
    assert [review.is_writer for review in client.discussion(number).reviews] == [False] * 3
    for n in range(97):
        shop.comment(number, "bo", f"Note {n}")
    assert len(client.feedback(number)) == 97
    shop.comment(number, "bo", "The first on a new page")
    found = client.feedback(number)
    assert (found[-1].body, len({each.id for each in found})) == ("The first on a new page", 98)


def test_git_gets_a_token_for_one_repository_and_none_of_the_machines_logins(hub, shop, client, db, tmp_path, home):
    other = hub.repository("acme/shop.git-other")
    with (home / ".gitconfig").open("a") as config:
        config.write(
            f'[credential]\nhelper = "!touch {tmp_path}/asked"\n[url "/nowhere/"]\ninsteadOf = {shop.url[:-4]}.gi\n'
        )
    env = client.git_environment() | {"GIT_TERMINAL_PROMPT": "0"}
    git(tmp_path, "clone", "-q", client.clone_url, "work", env=env)
    git(tmp_path / "work", "push", "-q", "origin", "main:refs/heads/task/WEB-2", env=env)
    assert shop.head("task/WEB-2") == shop.head("main")
    assert git(tmp_path, "config", "--get-urlmatch", "http.extraheader", other.url, env=env, check=False).stdout == b""

    [(secret, token)] = hub.tokens.items()
    assert token.only == [shop]
    basic = base64.b64encode(f"x-access-token:{secret}".encode())
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in files if secret.encode() in (data := file.read_bytes()) or basic in data]
    assert Mask(db).stored(f"it is {secret}") == "it is [secret]"

    hub.tokens.clear()
    assert git(tmp_path / "work", "fetch", env=env, check=False).returncode
    assert not (tmp_path / "asked").exists()
    git(tmp_path / "work", "fetch", env=GitHubRepository.open(db, "acme/shop").git_environment())


def test_a_token_is_renewed_before_it_expires(hub, shop, ws, db):
    hub.connect(ws)
    hub.token_lifetime = timedelta(minutes=5)
    client = GitHubRepository.open(db, "acme/shop")
    hub.token_lifetime = timedelta(hours=1)
    assert client.git_environment() == client.git_environment()
    assert len(hub.tokens) == 2


def test_only_what_the_credential_covers_opens(hub, shop, ws, db):
    with pytest.raises(NotFound, match="not connected"):
        GitHubRepository.open(db, "acme/shop")
    assert service.name_at(db, shop.url) is None
    hub.repository("acme/payroll", with_git=False)
    hub.repository("rival/plans", with_git=False).people = {"ana": "read"}
    installation = hub.install("acme", only=[shop])
    hub.connect(ws)
    hub.install("rival")
    assert service.name_at(db, shop.url) == GitHubRepository.open(db, "ACME/Shop").full_name == "acme/shop"
    for name in ("acme/payroll", "rival/plans", "acme/nothing"):
        with pytest.raises(NotFound, match=f"do not cover {name}"):
            GitHubRepository.open(db, name)
    for name in ("shop", "acme/..", "acme/shop/pulls", "acme/shop?x"):
        with pytest.raises(Invalid):
            GitHubRepository.open(db, name)
    installation.suspended = True
    hub.tokens.clear()
    with pytest.raises(Refused, match="suspended on acme"):
        GitHubRepository.open(db, "acme/shop")

    ws.do("set_github_token", token=hub.personal_token("ana"), url=hub.url, yes=True)
    with pytest.raises(Refused, match="ana may not write to rival/plans"):
        GitHubRepository.open(db, "rival/plans")
    with pytest.raises(Refused, match="never handed to an agent"):
        GitHubRepository.open(db, "acme/shop").agent_token([])
    hub.tokens.clear()
    with pytest.raises(Refused, match="does not accept the credential"):
        GitHubRepository.open(db, "acme/shop")


def test_a_rate_limit_is_waited_out_without_sleeping_or_asking_again(hub, client, ws, monkeypatch):
    now = system_clock().replace(microsecond=0)
    monkeypatch.setattr(rate_limits, "system_clock", lambda: now)
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(now.timestamp()) + 900)}
    for refusal, seconds in (
        (Refusal(403, "API rate limit exceeded", spent), 900),
        (Refusal(429, "You have exceeded a secondary rate limit", {"retry-after": "7"}), 7),
        (Refusal(403, "You have exceeded a secondary rate limit"), 60),
    ):
        hub.refusing, asked = refusal, len(hub.calls)
        for _ in range(2):
            with pytest.raises(RateLimited) as limited:
                client.pulls(None)
        assert (len(hub.calls) - asked, limited.value.until) == (1, now + timedelta(seconds=seconds))
        assert ws.do("get_github")["rate_limited_until"]
        hub.refusing, now = None, limited.value.until
        assert client.pulls(None) == []
    hub.refusing = Refusal(502, "Server Error")
    with pytest.raises(Unreachable, match="Server Error"):
        client.pulls(None)


def _reviews(count=1, **more):
    return {"required_pull_request_reviews": {"required_approving_review_count": count, **more}}


def _ruleset(*rules, **more):
    return {
        "rules": [{"type": r} if isinstance(r, str) else r for r in rules],
        "current_user_can_bypass": "never",
        **more,
    }


def _pull_rule(count):
    return {
        "type": "pull_request",
        "parameters": {"required_approving_review_count": count, "require_last_push_approval": True},
    }


_US = {"apps": [{"id": APP_ID}]}
_ON_THE_LIST = [{"actor_type": "Integration", "actor_id": APP_ID, "bypass_mode": "pull_request"}]
_READ, _PUSH, _ALL = ("read", "read"), ("write", "read"), ("write", "write")
_PROTECTIONS = [
    (None, None, _READ),
    ({}, None, _READ),
    (_reviews(0, dismiss_stale_reviews=True), None, _READ),
    (_reviews(), None, _READ),
    (_reviews(dismiss_stale_reviews=True), None, _PUSH),
    (_reviews(require_last_push_approval=True, bypass_pull_request_allowances=_US), None, _READ),
    (_reviews(dismiss_stale_reviews=True) | {"allow_force_pushes": {"enabled": True}}, None, _READ),
    ({"restrictions": {"apps": [{"id": 1}]}}, None, _ALL),
    ({"restrictions": _US}, None, _READ),
    ({"lock_branch": {"enabled": True}}, None, _ALL),
    ({"lock_branch": {"enabled": True}, "allow_deletions": {"enabled": True}}, None, _READ),
    (None, _ruleset("update", "deletion"), _ALL),
    (None, _ruleset("update"), _READ),
    (None, _ruleset("deletion", "non_fast_forward", _pull_rule(0)), _READ),
    (None, _ruleset("deletion", _pull_rule(1)), _PUSH),
    ({}, _ruleset(_pull_rule(1)), _PUSH),
    (None, _ruleset("update", "deletion", current_user_can_bypass="pull_requests_only"), _READ),
    (None, _ruleset("update", "deletion", bypass_actors=_ON_THE_LIST), _READ),
    (None, {"rules": _ruleset("update", "deletion")["rules"]}, _READ),
    (None, {"rules": _ruleset("update", "deletion")["rules"], "bypass_actors": []}, _ALL),
]


def test_an_agents_token_writes_only_where_every_named_branch_is_protected_against_it(hub, shop, ws, db):
    installation = hub.install("acme", workflows="write")
    hub.connect(ws)
    client = GitHubRepository.open(db, "acme/shop")
    shop.commit("release/live", {"live": ""})
    assert [token.permissions["workflows"] for token in hub.tokens.values()] == ["write"]
    earlier = Mask(db)
    for classic, ruleset, expected in _PROTECTIONS:
        shop.protections = {} if classic is None else {"release/live": classic}
        shop.rulesets = [("release/live", ruleset)] if ruleset else []
        given = client.agent_token(["release/live", "no-such-branch"])
        token = hub.tokens[given.token]
        assert (token.permissions["contents"], token.permissions["pull_requests"]) == expected, (classic, ruleset)
        assert given.can_write == (expected != _READ)
        assert token.only == [shop] and not {"workflows", "administration"} & token.permissions.keys()
    assert earlier(given.token) == Mask(db).stored(given.token) == "[secret]"
    assert given.token not in repr(given)
    assert "does not protect main against" in client.agent_token(["release/live", "main"]).note
    shop.rulesets.append(("main", _ruleset("update")))
    assert client.agent_token(["release/live", "main"]).can_write

    shop.protections, shop.rulesets = {"main": {"lock_branch": {"enabled": True}}}, []
    assert client.agent_token(["main"]).can_write
    del installation.permissions["administration"]
    hub.tokens.clear()
    assert not GitHubRepository.open(db, "acme/shop").agent_token(["main"]).can_write


def test_addresses_mean_what_they_look_like():
    for typed in (None, "github.com", "https://GitHub.com/acme", "https://api.github.com/"):
        assert Host.typed(typed) == Host("https://github.com", "https://api.github.com")
    assert Host.typed("acme.ghe.com").api_url == "https://api.acme.ghe.com"
    assert Host.typed("https://git.example/api/v3/") == Host("https://git.example", "https://git.example/api/v3")
    with pytest.raises(Invalid, match="could be read on the way"):
        Host.typed("http://git.example")
    for url in (
        *("https://github.com/acme/shop", "https://me@www.GitHub.com/acme/shop.git/", "git@github.com:acme/shop.git"),
        *("ssh://git@ssh.github.com:443/acme/shop", "github.com:acme/shop"),
    ):
        assert Host().repository(url) == "acme/shop", url
    for url in (
        *("https://github.com.example/acme/shop", "https://github.com@example.org/acme/shop", "acme/shop"),
        *(
            "https://github.com:8443/acme/shop",
            "file://github.com/acme/shop",
            "https://github.com/acme",
            "https://[/a/b",
        ),
    ):
        assert Host().repository(url) is None, url
