"""What people and machines have said about a pull request: checks, reviews and comments."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from urllib.parse import quote

from mustered.integrations.github.api import Api, Declined, Json
from mustered.model.hosting import Check, CheckOutcome, Feedback

_SUMMARY_CHARS = 4000
_MOST_ANNOTATIONS = 10
_OUTCOMES: dict[str | None, CheckOutcome] = {
    None: CheckOutcome.PENDING,
    "pending": CheckOutcome.PENDING,
    **dict.fromkeys(("success", "neutral", "skipped"), CheckOutcome.PASSED),
}


def checks(api: Api, path: str, commit: str) -> Iterator[Check]:
    at = f"{path}/commits/{quote(commit, safe='')}"
    try:
        for run in api.each(f"{at}/check-runs", "check_runs"):
            yield Check(f"check-{run['id']}", run["name"], _outcome(run), _summary(api, path, run), run["html_url"])
    except Declined as refusal:
        if refusal.status != 403:
            raise
        # A fine-grained personal token cannot be allowed to read checks, only workflow runs.
        runs = sorted(api.each(f"{path}/actions/runs", "workflow_runs", head_sha=commit), key=lambda run: run["id"])
        for run in {(run["workflow_id"], run["event"]): run for run in runs}.values():
            name, summary = run.get("name") or run["path"], run["conclusion"] or ""
            yield Check(f"workflow-{run['id']}-{run.get('run_attempt')}", name, _outcome(run), summary, run["html_url"])
    for status in api.each(f"{at}/status", "statuses"):
        outcome = _OUTCOMES.get(status["state"], CheckOutcome.FAILED)
        yield Check(
            f"status-{status['id']}", status["context"], outcome, status["description"] or "", status["target_url"]
        )


def _outcome(run: Json) -> CheckOutcome:
    return _OUTCOMES.get(run["conclusion"], CheckOutcome.FAILED)


def _summary(api: Api, path: str, run: Json) -> str:
    output = run["output"]
    lines = [output["title"], output["summary"]]
    # GitHub Actions leaves those two empty, and gives the cause of a failure in annotations.
    if _outcome(run) is CheckOutcome.FAILED and output["annotations_count"]:
        notes = (
            n for n in api.each(f"{path}/check-runs/{run['id']}/annotations") if n["annotation_level"] == "failure"
        )
        lines += [f"{n['path']}:{n['start_line']}: {n['message']}" for n in islice(notes, _MOST_ANNOTATIONS)]
    return ("\n".join(filter(None, lines)) or run["conclusion"] or "")[:_SUMMARY_CHARS]


def may_write(api: Api, path: str, login: str) -> bool:
    found = api.find(f"{path}/collaborators/{quote(login, safe='')}/permission")
    return found is not None and found["permission"] in ("admin", "write")


def feedback(api: Api, path: str, number: int) -> list[Feedback]:
    is_writer = cache(partial(may_write, api, path))
    reviews = api.each(f"{path}/pulls/{number}/reviews")
    said = [
        *(("review", each) for each in reviews if each["state"] not in ("PENDING", "DISMISSED")),
        *(("line", each) for each in api.each(f"{path}/pulls/{number}/comments")),
        *(("comment", each) for each in api.each(f"{path}/issues/{number}/comments")),
    ]
    found = []
    for kind, each in sorted(said, key=lambda pair: pair[1].get("submitted_at") or pair[1].get("created_at") or ""):
        user, body, wants_changes = each["user"], each.get("body") or "", each.get("state") == "CHANGES_REQUESTED"
        if (body.strip() or wants_changes) and user and user["type"] != "Bot" and is_writer(user["login"]):
            place = each.get("path"), each.get("line") or each.get("original_line")
            found.append(Feedback(f"{kind}-{each['id']}", user["login"], body, each["html_url"], *place, wants_changes))
    return found
