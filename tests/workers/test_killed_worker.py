from tests.support.commands import written
from tests.support.processes import DETACHING, kill_outright
from tests.support.sandboxes import needs_bubblewrap
from tests.support.workers import needs_broker, shell

pytestmark = [needs_broker, needs_bubblewrap]


def test_a_silent_command_ends_with_its_worker(led, server, hire):
    worker = hire(server, "one").ready()
    shell(led, DETACHING), led.new(skill="db")
    written(worker.home, "started")
    kill_outright(worker.process)
