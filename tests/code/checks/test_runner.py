"""Running a board's set-up and checks."""

from tests.support.checks import checked, pushed, results, set_commands
from tests.support.sandboxes import needs_bubblewrap

pytestmark = needs_bubblewrap


def test_the_commands_run_in_order_on_the_commit_until_one_fails(project):
    set_commands(project, "test -f built && grep good app", "echo Oh no; exit 3", "true", setup="touch built")
    report = checked(project, commit := pushed(project, "task/x", "app", "good\n"))
    assert results(report) == ["passed", "passed", "failed"]
    assert (report.tree, report.sandboxed) == (project.origin.git("rev-parse", f"{commit}^{{tree}}"), True)
    assert report.failure.log == "Oh no\n\nIt ended with status 3."
