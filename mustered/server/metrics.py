"""One organization's Prometheus metrics. A label takes its values from the code, never from the board or a request."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from starlette.requests import Request
from starlette.responses import Response

from mustered import __version__
from mustered.admin import monitoring
from mustered.daemon.watcher import Watcher
from mustered.model.runtimes import Runtime
from mustered.model.times import instant, stamp
from mustered.rules.permissions import Permission, require
from mustered.server.access import Gate, bearer
from mustered.store.git import heartbeats
from mustered.store.session import DAEMON, Session
from mustered.store.state import outbox_messages, runs, slots, state
from mustered.store.state.outbox_messages import Status
from mustered.store.state.runs import Usage
from mustered.tracker.sync import leadership, sync_status

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, gate: Gate, watcher: Watcher) -> None:
        self._gate = gate
        self._watcher = watcher
        self._registry = registry = CollectorRegistry()
        self.requests = Histogram(
            "mustered_request_seconds", "Time to answer.", ["door", "status"], registry=registry, buckets=_BUCKETS
        )
        self.writes = Histogram(
            "mustered_write_seconds", "Time to commit a request's action.", registry=registry, buckets=_BUCKETS
        )
        registry.register(self)

    def describe_process(self) -> None:
        ProcessCollector(registry=self._registry)

    def respond(self, request: Request) -> Response:
        workspace = self._gate.workspace
        with state.opened(workspace) as db:
            has_token = monitoring.is_token(db, bearer(request.headers))
        if not has_token:
            caller = self._gate.caller(request.method, request.headers)
            Session.run(workspace, caller, lambda session: require(session.actor, Permission.PERSON, "read metrics"))
        return Response(
            generate_latest(self._registry),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8", "Cache-Control": "no-store"},
        )

    def collect(self) -> Iterable[Metric]:
        return Session.run(self._gate.workspace, DAEMON, lambda s: [*self._daemon(s), *_runs(s), *_deliveries(s)])

    def _daemon(self, session: Session) -> Iterator[Metric]:
        leads, sync = not leadership.other_leader(session), sync_status.get_sync(session)
        lag = time.monotonic() - self._watcher.caught_up if leads else 0
        is_silent = heartbeats.silent_since(session.state, session.view.settings.leader) is not None
        yield _gauge_by("build_info", "The version that runs.", "version", {__version__: 1})
        yield _gauge("leader", "1 where this installation leads.", leads)
        yield _gauge("leader_silent", "1 where another leads, and has gone silent.", is_silent)
        yield _gauge("daemon_lag_seconds", "Time since the daemon had last dealt with every commit.", lag)
        yield _gauge("problems", "Problems in the board's files.", len(session.view.problems()))
        if sync.enabled:
            yield _gauge("sync_failing", "1 if the last sync left something undone.", sync.trouble is not None)
            yield _gauge("sync_unpushed_commits", "Commits that the remote lacks.", sync.ahead)
            synced = datetime.fromisoformat(sync.synced).timestamp() if sync.synced else 0
            yield _gauge("sync_timestamp_seconds", "When the last sync ended.", synced)


def _runs(session: Session) -> Iterator[Metric]:
    db = session.state
    yield _gauge_by("runs", "Runs by status.", "status", runs.count_by_status(db))
    due = runs.first_due(db) or instant(session.now)
    waited = max((session.now - datetime.fromisoformat(due)).total_seconds(), 0)
    yield _gauge("queue_wait_seconds", "How long the oldest queued run has been due.", waited)
    used = dict.fromkeys(Runtime, Usage(0, 0, 0, 0)) | runs.usage_by_runtime(db)
    counters: dict[str, tuple[str, Callable[[Usage], float]]] = {
        "tokens": ("Tokens that ended runs used.", lambda usage: usage.tokens),
        "cached_tokens": ("Those of the tokens that were read from a cache.", lambda usage: usage.cached_tokens),
        "cost_dollars": ("What ended runs cost, where that is known.", lambda usage: usage.dollars),
        "unpriced_runs": ("Ended runs whose cost is unknown.", lambda usage: usage.unpriced_runs),
    }
    for name, (text, amount) in counters.items():
        counter = CounterMetricFamily(f"mustered_{name}", text, labels=["runtime"])
        for runtime in Runtime:
            counter.add_metric([runtime], amount(used[runtime]))
        yield counter


def _deliveries(session: Session) -> Iterator[Metric]:
    db, day_ago = session.state, stamp(session.now - timedelta(days=1))
    yield _gauge_by("recent_slots", "Schedules' slots of the last day.", "outcome", slots.count_by_outcome(db, day_ago))
    waiting, oldest = outbox_messages.tally(db, Status.WAITING)
    failed, _ = outbox_messages.tally(db, Status.FAILED, day_ago)
    waited = (session.now - datetime.fromisoformat(oldest)).total_seconds() if oldest else 0
    yield _gauge("outbox_waiting", "Messages that wait to be sent.", waiting)
    yield _gauge("outbox_wait_seconds", "How long the oldest of them has waited.", waited)
    yield _gauge("outbox_recent_failures", "Messages of the last day that were given up on.", failed)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"mustered_{name}", text, value)


def _gauge_by(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"mustered_{name}", text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
