"""Where workers host the runs, they run the previews too."""

import pytest

from mustered.model.errors import Refused
from tests.support.browsers import signed_in_as
from tests.support.clone import eventually
from tests.support.previews import Visitor, allow_the_test_app, carries_everything, started, with_a_pull
from tests.support.sandboxes import needs_bubblewrap
from tests.support.workers import needs_broker

pytestmark = [needs_broker, needs_bubblewrap]


def test_a_preview_runs_on_a_worker_and_stops_when_that_is_lost(project, server, hire):
    ws, ref = project.ws, with_a_pull(project)
    allow_the_test_app(ws), eventually(lambda: ws.do("list_workers")["broker"])
    with pytest.raises(Refused, match="a worker with a sandbox, and none is connected"):
        ws.do("start_preview", ref=ref)
    worker = hire(server, "one").ready()
    carries_everything(Visitor(server, started(ws, ref)["url"]).enter(signed_in_as(server, "ana")))
    assert [(clone / "index.html").exists() for clone in worker.clones()] == [True]
    worker.process.kill()
    assert worker.name in eventually(lambda: ws.do("get_preview", ref=ref)["cause"])
    eventually(lambda: not worker.clones())
