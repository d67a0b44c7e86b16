"""Moving the lead to this server, for someone who has no terminal on it."""

from mustered.actions.registry import action
from mustered.actions.shapes import Done
from mustered.daemon import follow
from mustered.rules.permissions import Permission
from mustered.store import discovery
from mustered.store.session import Session


@action(Permission.OPERATOR, "POST /lead")
def take_over(session: Session) -> Done:
    """Run the daemon and the agents here, in place of the installation that leads now."""
    follow.tick(discovery.main_line(session.workspace), take_over=True)
    return Done("This server leads now")
