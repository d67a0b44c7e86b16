"""Reading the board as it was."""

from mustered.model.members import Member
from mustered.registry.action import Call, Json
from mustered.store.git.objects import Objects
from mustered.store.revisions import commit_at
from mustered.store.session import Session


def perform(call: Call, when: str) -> Json:
    """The caller is checked against today's team, since they may not have been a member then."""

    def find(session: Session) -> tuple[str, Member | None]:
        call.authorize(session)
        return commit_at(session, Objects(call.workspace.git_dir), when), session.me

    commit, me = Session.run(call.workspace, call.caller, find)

    def read(session: Session) -> Json:
        session.me = me
        return call.result(session)

    return Session.run(call.workspace.at(commit), call.caller, read)
