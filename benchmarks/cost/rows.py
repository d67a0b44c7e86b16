"""The table's rows: the measure, 0.1.0, this checkout, the goal, and whether it is met."""

import json
from dataclasses import dataclass

from benchmarks.cost import application, scripts, trials
from benchmarks.cost.prompts import tokens
from benchmarks.cost.trials import Outcome
from benchmarks.speed.boards import CACHE, MUSTERED

_OLD = str(CACHE / "0.1.0/.venv/bin/mustered")
_CACHED_SHARE = 0.1


@dataclass
class Figures:
    feature: Outcome
    fix: Outcome

    @property
    def firsts(self):
        """Dev's first request in each of its runs."""
        return [run.prompts[0] for run in (*self.feature.runs, *self.fix.runs) if run.agent == "dev"]

    @property
    def fixed(self):
        return self.firsts[0].fixed_tokens(self.firsts[-1])

    @property
    def prefix(self):
        return tokens(self.firsts[0].shared_with(self.firsts[1])) / self.firsts[0].size

    @property
    def waiting(self):
        """Each issue's first quiet period follows its filing."""
        return sum(self.feature.waits[1:] + self.fix.waits[1:])

    def save(self, path):
        runs = (*self.feature.runs, *self.fix.runs)
        records = (
            {"run": number, "agent": run.agent, "tokens": each.size, "cached": each.cached, "request": each.body}
            for number, run in enumerate(runs, 1)
            for each in run.prompts
        )
        path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def measure(folder):
    old = Figures(*trials.feature_and_fix(_OLD, folder / "old", scripts.Team010))
    old.save(CACHE / "requests-0.1.0.jsonl")
    new = Figures(*trials.feature_and_fix(MUSTERED, folder / "new", scripts.Team, "--check", application.CHECK))
    new.save(CACHE / "requests.jsonl")
    return compared(old, new)


def compared(old, new):
    yield "fixed tokens in Dev's first request", f"{old.fixed:,}", f"{new.fixed:,}", "2,700", new.fixed <= 2700
    work = "share of that request which is a prefix of Dev's next task's"
    yield work, f"{old.prefix:.0%}", f"{new.prefix:.0%}", "80%", new.prefix >= 0.8
    yield _input("input tokens for the feature, cached ones at a tenth", old.feature, new.feature, "cached", goal=0.5)
    work = "waiting on quiet periods after each issue's first"
    yield work, f"{old.waiting / 60:.1f} min", f"{new.waiting / 60:.1f} min", "none", not new.waiting
    for name, before, now in (("feature", old.feature, new.feature), ("small fix", old.fix, new.fix)):
        counts = (f"{len(each.runs)} runs, {len(each.prompts)} requests" for each in (before, now))
        yield f"the {name}", *counts, *(("3 runs", len(now.runs) <= 3) if now is new.fix else ("", None))
    yield _input("input tokens for the small fix, cached ones at a tenth", old.fix, new.fix, "cached")
    yield _input(
        "the feature, with a cache only up to the requests' marks", old.feature, new.feature, "cached_at_marks"
    )
    yield _input("the feature, with a cache that never expires", old.feature, new.feature, "cached_for_good")
    yield _input("the feature, with no cache", old.feature, new.feature)


def _input(work, old, new, cache="", goal=None):
    before, now = (
        sum(prompt.size - getattr(prompt, cache, 0) * (1 - _CACHED_SHARE) for prompt in each.prompts)
        for each in (old, new)
    )
    verdict = (f"{goal:.0%}", now / before <= goal) if goal else ("", None)
    return work, f"{before:,.0f}", f"{now:,.0f}: {now / before:.0%}", *verdict
