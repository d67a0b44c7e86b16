"""A commit's current checks. GitHub also lists those of runs that a newer one has superseded."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from urllib.parse import quote

from mustered.code.forges.github.api import Api, Declined, Json
from mustered.model.forges import Check, CheckOutcome

_SUMMARY_CHARS = 4000
_MOST_ANNOTATIONS = 10
_OUTCOMES: dict[str | None, CheckOutcome] = {
    None: CheckOutcome.PENDING,
    "pending": CheckOutcome.PENDING,
    **dict.fromkeys(("success", "neutral", "skipped"), CheckOutcome.PASSED),
}


def of_commit(api: Api, path: str, commit: str) -> Iterator[Check]:
    at = f"{path}/commits/{quote(commit, safe='')}"
    runs = api.each(f"{path}/actions/runs", "workflow_runs", head_sha=commit)
    jobs = _if_allowed(api.each(f"{at}/check-runs", "check_runs"))
    if jobs is None:  # A fine-grained personal token cannot be allowed to read checks, only workflow runs.
        yield from map(_of_run, _current_runs(runs))
    else:
        has_actions = any((job["app"] or {}).get("slug") == "github-actions" for job in jobs)
        yield from _of_jobs(api, path, jobs, (_if_allowed(runs) or []) if has_actions else [])
    for status in api.each(f"{at}/status", "statuses"):  # This list has only the latest of each context.
        outcome = _OUTCOMES.get(status["state"], CheckOutcome.FAILED)
        yield Check(
            f"status-{status['id']}", status["context"], outcome, status["description"] or "", status["target_url"]
        )


def _if_allowed(entries: Iterable[Json]) -> list[Json] | None:
    try:
        return list(entries)
    except Declined as refusal:
        if refusal.status not in (403, 404):
            raise
        return None


def _of_jobs(api: Api, path: str, jobs: list[Json], runs: list[Json]) -> Iterator[Check]:
    """Each run of a workflow has a check suite of its own, and nothing else in a check names its workflow."""
    current, suites = _current_runs(runs), {run.get("check_suite_id") for run in runs} - {None}
    kept = _unreplaced(
        (job for job in jobs if _suite(job) not in suites),
        lambda job: ((job["app"] or {}).get("id"), job["name"]),
        _follows,
    )
    for run in current:
        own = [job for job in jobs if _suite(job) == run.get("check_suite_id", "unknown")]
        kept += own
        # Its later jobs are not listed yet, and what they replace is already left out.
        if _outcome(run) is CheckOutcome.PENDING and CheckOutcome.PENDING not in map(_outcome, own):
            yield _of_run(run)
    for job in sorted(kept, key=lambda job: job["id"]):
        yield Check(f"check-{job['id']}", job["name"], _outcome(job), _summary(api, path, job), job["html_url"])


def _current_runs(runs: Iterable[Json]) -> list[Json]:
    """A push's run and a pull request's test different trees, so both count, unless one cancelled the other."""
    return _unreplaced(
        runs,
        lambda run: run["workflow_id"],
        lambda new, old: new["event"] == old["event"] or old["conclusion"] == "cancelled",
    )


def _follows(new: Json, old: Json) -> bool:
    """For checks whose workflow is unknown. Two that ran side by side are different checks with one name."""
    overlaps = new["started_at"] and (old["completed_at"] or "") > new["started_at"]
    return old["conclusion"] == "cancelled" or not overlaps


def _unreplaced(
    entries: Iterable[Json], kind: Callable[[Json], Hashable], replaces: Callable[[Json, Json], bool]
) -> list[Json]:
    """Oldest first. A run that is tried again keeps its id, and gets a new start."""
    newer: defaultdict[Hashable, list[Json]] = defaultdict(list)
    kept = []
    for entry in sorted(entries, key=lambda each: (each.get("run_started_at") or "", each["id"]), reverse=True):
        if not any(replaces(other, entry) for other in newer[kind(entry)]):
            kept.append(entry)
        newer[kind(entry)].append(entry)
    return kept[::-1]


def _suite(job: Json) -> int | None:
    return job["check_suite"]["id"] if job["check_suite"] else None


def _of_run(run: Json) -> Check:
    name, summary = run.get("name") or run["path"], run["conclusion"] or ""
    return Check(f"workflow-{run['id']}-{run.get('run_attempt')}", name, _outcome(run), summary, run["html_url"])


def _outcome(run: Json) -> CheckOutcome:
    return _OUTCOMES.get(run["conclusion"], CheckOutcome.FAILED)


def _summary(api: Api, path: str, job: Json) -> str:
    output = job["output"]
    lines = [output["title"], output["summary"]]
    # GitHub Actions leaves those two empty, and gives the cause of a failure in annotations.
    if _outcome(job) is CheckOutcome.FAILED and output["annotations_count"]:
        notes = (
            n for n in api.each(f"{path}/check-runs/{job['id']}/annotations") if n["annotation_level"] == "failure"
        )
        lines += [f"{n['path']}:{n['start_line']}: {n['message']}" for n in islice(notes, _MOST_ANNOTATIONS)]
    return ("\n".join(filter(None, lines)) or job["conclusion"] or "")[:_SUMMARY_CHARS]
