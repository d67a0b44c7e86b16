"""Moving the lead to this server, for someone who has no terminal on it."""

from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.store import workspace_discovery
from mustered.store.session import Session
from mustered.tracker.shapes import Done


@action(Permission.OPERATOR, "POST /lead", command="take-over")
def take_over(session: Session) -> Done:
    """Run the daemon and the agents here, in place of the installation that leads now."""
    from mustered.daemon import commit_pass  # The commands for agents load this module, and never need that.

    commit_pass.tick(workspace_discovery.main_line(session.workspace), take_over=True)
    return Done("This server leads now")
