"""How well a branch is protected against the App's own tokens. What GitHub will not show counts as no protection."""

from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from urllib.parse import quote

from mustered.code.forges.github.api import Api, Declined, Json


class Protection(IntEnum):
    NONE = 0
    REVIEWED = 1
    """Only what someone has approved gets in. That holds against a token which cannot approve."""
    CLOSED = 2


class _Bar(Enum):
    UPDATE = auto()
    DELETION = auto()
    NO_APPROVAL = auto()
    OLD_APPROVAL = auto()
    """Without this, a token could add commits to an approved pull request and then merge it."""


def of_branch(api: Api, path: str, branch: str, app_id: int, *, is_default: bool) -> Protection | None:
    """None where there is no such branch. `path` is the repository's in the API."""
    name = quote(branch, safe="")
    found = api.find(f"{path}/branches/{name}")
    if found is None or found["name"] != branch:  # GitHub redirects a renamed branch's old name.
        return None
    bars = {*_from_rulesets(api, path, name, app_id), *_from_classic(api, path, name, app_id)}
    if not (is_default or _Bar.DELETION in bars):
        return Protection.NONE
    if _Bar.UPDATE in bars:
        return Protection.CLOSED
    return Protection.REVIEWED if {_Bar.NO_APPROVAL, _Bar.OLD_APPROVAL} <= bars else Protection.NONE


def _from_rulesets(api: Api, path: str, branch: str, app_id: int) -> Iterator[_Bar]:
    try:
        rules = list(api.each(f"{path}/rules/branches/{branch}"))
        ids = {rule["ruleset_id"] for rule in rules}
        binding = {each for each in ids if _binds(api.find(f"{path}/rulesets/{each}") or {}, app_id)}
    except Declined:  # As for a private repository on a free plan.
        return
    for rule in (rule for rule in rules if rule["ruleset_id"] in binding):
        if rule["type"] == "pull_request":
            yield from _from_reviews(rule.get("parameters") or {}, "dismiss_stale_reviews_on_push")
        elif rule["type"] in ("update", "deletion"):
            yield _Bar[rule["type"].upper()]


def _binds(ruleset: Json, app_id: int) -> bool:
    """GitHub shows the bypass list only to those who may edit it, and tells others whether they are on it."""
    actors, verdict = ruleset.get("bypass_actors"), ruleset.get("current_user_can_bypass")
    if any(actor["actor_type"] == "Integration" and actor.get("actor_id") == app_id for actor in actors or ()):
        return False
    if verdict:
        return bool(verdict == "never")
    return actors is not None and all(actor["actor_type"] != "RepositoryRole" for actor in actors)


def _from_classic(api: Api, path: str, branch: str, app_id: int) -> Iterator[_Bar]:
    def is_on(setting: str) -> bool:
        return bool((found.get(setting) or {}).get("enabled"))

    def names_app(allowed: Json) -> bool:
        return any(app and app.get("id") == app_id for app in (allowed or {}).get("apps") or ())

    try:
        found = api.get(f"{path}/branches/{branch}/protection")
    except Declined:
        return
    if not is_on("allow_deletions"):
        yield _Bar.DELETION
    if is_on("allow_force_pushes"):
        return
    if is_on("lock_branch") or (found.get("restrictions") and not names_app(found["restrictions"])):
        yield _Bar.UPDATE
    reviews = found.get("required_pull_request_reviews") or {}
    if not names_app(reviews.get("bypass_pull_request_allowances")):
        yield from _from_reviews(reviews, "dismiss_stale_reviews")


def _from_reviews(settings: Json, dismissing: str) -> Iterator[_Bar]:
    if settings.get("required_approving_review_count"):
        yield _Bar.NO_APPROVAL
        if settings.get(dismissing) or settings.get("require_last_push_approval"):
            yield _Bar.OLD_APPROVAL
