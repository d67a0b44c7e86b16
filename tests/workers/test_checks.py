"""Where workers host the runs, they run the set-up and the checks too."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mustered.code.checks.runner import CannotCheck
from tests.support.checks import checked, results, set_commands
from tests.support.clone import eventually
from tests.support.sandboxes import needs_bubblewrap
from tests.support.workers import needs_broker

pytestmark = [needs_broker, needs_bubblewrap]


def test_checks_run_on_a_worker_and_go_on_elsewhere_when_it_is_lost(project, server, hire):
    set_commands(project, "touch begun; until test -f go; do sleep 0.02; done", setup="true")
    workspace = server.workspace
    eventually(lambda: project.ws.do("list_workers")["broker"])
    with pytest.raises(CannotCheck, match="no worker is connected"):
        checked(project, workspace=workspace)
    workers = [hire(server, "one"), hire(server, "two")]
    [worker.ready() for worker in workers]
    eventually(lambda: len(workspace.workers) == 2)

    def begun(worker):
        return next(worker.home.glob(".local/state/mustered/*/*/*/begun"), None)

    with ThreadPoolExecutor() as pool:
        report = pool.submit(checked, project, workspace=workspace)
        lost = eventually(lambda: next(filter(begun, workers), None))
        lost.process.kill()
        workers.remove(lost)
        eventually(lambda: begun(workers[0])).with_name("go").touch()
        assert results(report.result()) == ["passed", "passed"]
    eventually(lambda: not (begun(lost) or begun(workers[0])))
