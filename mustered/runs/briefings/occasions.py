"""The moment of a run, and the facts about its board and issue that decide what it is told."""

from mustered.files.paths import Kind
from mustered.model.code import Repository
from mustered.model.forges import PullState
from mustered.model.items import Item
from mustered.model.members import Member
from mustered.rules.board_queries import tasks_of
from mustered.rules.guideline_sections import Fact, Occasion
from mustered.rules.run_roles import Moment, moment_of
from mustered.store.git import mirror_branches
from mustered.store.git.objects import Objects
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.repositories import REPOSITORIES


def occasion_of(session: Session, agent: Member, item: Item) -> Occasion:
    moment, repository = moment_of(session.view, agent, item), REPOSITORIES.get(session.state, item.board)
    facts = {
        Fact.REPOSITORY: repository,
        Fact.RELEASES: repository and repository.has_releases,
        Fact.STAGING: (session.view.content(Kind.VALUES, item.board) or {}).get("staging_url"),
        Fact.RELEASED: repository and moment is Moment.WRAP_UP and _is_released(session, repository, item),
    }
    return Occasion(moment, frozenset(fact for fact, holds in facts.items() if holds))


def _is_released(session: Session, repository: Repository, issue: Item) -> bool:
    """A release ships the whole branch, so that of another issue counts too."""
    pulls = repositories.pulls_of(session.state, *(each.id for each in (issue, *tasks_of(session.view, issue))))
    merged = [pull for pull in pulls if pull.state is PullState.MERGED and pull.repository == repository.id]
    latest = repositories.merged_releases(session.state, repository.id, 1)
    mirror = mirror_branches.folder_of(session.workspace, repository.id)
    if not (repository.has_releases and merged and latest and mirror.exists()):
        return False
    objects, shipped = Objects(mirror), latest[0].carried or latest[0].head_commit
    landed = (pull.landed_as for pull in merged if not pull.is_release)
    return objects.has(shipped) and all(objects.is_ancestor(commit, shipped) for commit in landed)
