"""A repository's issues, through GitHub's API."""

import time
from collections import Counter
from contextlib import suppress
from itertools import count
from urllib.parse import urlsplit

from mustered.code.forges.github import connections, host, tokens
from mustered.code.forges.github.api import Api, Declined, Json, RateLimited
from mustered.code.forges.github.host import Host
from mustered.model.errors import Busy, Forbidden, Invalid, NotFound
from mustered.model.times import system_clock
from mustered.transfer.imports import earlier_imports
from mustered.transfer.imports.import_inputs import Source
from mustered.transfer.imports.source_records import Batch
from mustered.transfer.imports.sources import github_records
from mustered.transfer.imports.sources.github_records import Issues

_LONGEST_WAIT_SECONDS = 65
_MOST_WAITS = 3


def read(source: Source) -> Batch:
    where, name = _repository(source)
    api, waits = _api(source, where, name), count()
    while True:
        try:
            return _batch(source, Issues(api, name, source.session.view, adds_members=True))
        except RateLimited as limit:
            seconds = (limit.until - system_clock()).total_seconds()
            if seconds > _LONGEST_WAIT_SECONDS or next(waits) == _MOST_WAITS:
                hint = limit.hint if api.token else "give a token, which has a far higher limit"
                raise Busy(f"{limit.message}, so nothing was imported", hint=hint) from None
            # What was read so far is then only asked whether it changed.
            source.progress("Waiting for GitHub's rate limit", 0, 1)
            time.sleep(max(seconds, 0))


def _repository(source: Source) -> tuple[Host, str]:
    connection = connections.load(source.session.state)
    usual, typed = connection.host if connection else Host(), source.name.strip().rstrip("/")
    typed = f"https://{typed}" if typed.lower().startswith(("github.com/", "www.github.com/")) else typed
    if ":" not in typed:
        return usual, host.full_name(typed)
    typed = typed.partition("?")[0].removesuffix("/issues") if typed.count("/") > 4 else typed
    for known in (usual, Host()):
        if name := known.repository(typed):
            return known, name
    if not (typed.startswith(("https://", "http://")) and (name := (other := Host.typed(typed)).repository(typed))):
        raise Invalid(f"“{typed[:200]}” is not a GitHub repository", hint="write it as owner/name, or give its address")
    source.session.require_operator(f"import from {urlsplit(other.url).netloc}")
    return other, name


def _api(source: Source, where: Host, name: str) -> Api:
    """With the token that was given, else the connection's if an operator asks, else none."""
    db = source.session.state
    if source.token:
        if not (source.token.isascii() and source.token.isprintable()):
            raise Invalid("that is not a GitHub token", hint="give it alone, on one line")
        return Api(db, where.api_url, source.token, f"token {earlier_imports.digest(source.token)}")
    connection = connections.working(db)
    if connection and connection.host == where:
        with suppress(Forbidden, NotFound):
            source.session.require_operator("lend the GitHub connection")
            return tokens.for_repository(db, connection, name)
    return Api(db, where.api_url, None, f"anyone at {where.url}")


def _batch(source: Source, issues: Issues) -> Batch:
    found: dict[str, Json] = {}
    for issue in issues.listed(state="all", sort="created", direction="asc"):
        found[issues.key(issue)] = issue
        source.progress("Reading issues", len(found), (len(found) // 100 + 1) * 100)
    comments, parents, records = _comments(source, issues, found), _parents(issues, found), []
    for n, (key, issue) in enumerate(found.items()):
        source.progress("Reading links", n, len(found))
        # The list of all comments may have been cut off, or may have moved while it was read.
        own = comments[key] if len(comments[key]) == issue["comments"] else issues.below(issue, "comments")
        records.append(issues.record(issue, own, parents[key]))
    return github_records.batch(issues.repository["full_name"], list(found.values()), records)


def _comments(source: Source, issues: Issues, found: dict[str, Json]) -> dict[str, list[Json]]:
    """A hundred a request, where asking each issue would take one request each."""
    by_issue: dict[str, list[Json]] = {key: [] for key in found}
    total, read = sum(issue["comments"] for issue in found.values()), count(1)
    with suppress(Declined):  # GitHub refuses to page through a very long list.
        for comment in issues.api.each(f"{issues.path}/issues/comments") if total else ():
            if (key := comment["issue_url"].rpartition("/")[2]) in by_issue:
                by_issue[key].append(comment)
                source.progress("Reading comments", min(next(read), total), total)
    return by_issue


def _parents(issues: Issues, found: dict[str, Json]) -> dict[str, str | None]:
    """An older Enterprise Server does not name an issue's parent, so there the parent is asked."""
    parents = {key: issues.parent(issue) for key, issue in found.items()}
    known = Counter(parents.values())
    for key, issue in found.items():
        if (issue.get("sub_issues_summary") or {}).get("total", 0) > known[key]:
            parents |= dict.fromkeys(map(issues.key, issues.below(issue, "sub_issues")), key)
    return parents
