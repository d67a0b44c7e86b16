"""Attaching a repository to a board, and what an item has in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from mustered.code import submodule_access
from mustered.code.checks import runner
from mustered.code.checks.trials import TRIALS
from mustered.code.forges import known_forges
from mustered.code.mirrors import missing_branches, released_commits
from mustered.code.mirrors.mirror import Mirror
from mustered.code.previews import obstacles
from mustered.code.pulls import pull_requests, release_contents, repository_events, repository_refresh, reverted_tasks
from mustered.code.pulls.pull_requests import PullShape
from mustered.code.pulls.release_contents import Contents
from mustered.code.repository_watch import LOOKED, Looked, look_now
from mustered.code.task_clones.clones import KEPT
from mustered.machines import run_folders
from mustered.model.code import RELEASE_BRANCHES, TASK_BRANCHES, Commit, Repository
from mustered.model.errors import Invalid, MusteredError, NotFound, Unreachable, suggest
from mustered.model.findings import Finding, Level
from mustered.model.frozen import frozen
from mustered.model.runs import RunStatus
from mustered.model.settings import PROPOSALS
from mustered.registry.action import Doc, action
from mustered.rules.board_queries import children
from mustered.rules.permissions import Permission
from mustered.runs import conflict_advice, endings
from mustered.runs.conflict_advice import BranchConflict
from mustered.store.disk.sqlite import atomic
from mustered.store.git import git
from mustered.store.session import Session
from mustered.store.state import repositories, runs
from mustered.store.state.repositories import MISSING, REPOSITORIES
from mustered.tracker import clashes, inputs, shapes
from mustered.tracker.boards import removed_boards
from mustered.tracker.clashes import Edit, Was
from mustered.tracker.shapes import PAGE, Done, Page


@frozen
class RepositoryShape(Repository):
    board: str = ""
    looked: str | None = None
    trouble: str | None = None
    fix: str | None = None
    """The command that mends a missing branch."""
    obstacle: str | None = None
    """Why its checks cannot run."""
    obstacle_fix: str | None = None
    needs_consent: bool = False
    """They could run with `unsandboxed`."""
    preview_obstacle: str | None = None
    """Why its previews cannot run."""
    preview_fix: str | None = None


@frozen
class Branch:
    name: str
    commit: str


@frozen
class Code:
    branches: Sequence[Branch]
    commits: Sequence[Commit]
    pulls: Sequence[PullShape]
    unreleased: bool = False
    """A merged commit of it has not reached a separate production branch."""
    commit_count: int = 0
    ships: Contents | None = None
    """Everything that its open release would ship."""
    conflicts: Sequence[BranchConflict] = ()
    """The branches that its own, or a task's, would conflict with."""
    can_revert: bool = False
    """A change of its own is on the development branch."""


@action(Permission.READ, "GET /repositories")
def list_repositories(session: Session) -> Page[RepositoryShape]:
    """List the boards' repositories."""
    removed_boards.catch_up(session)
    attached = REPOSITORIES.all(session.state)
    return shapes.page(session.view, [_shape(session, key) for key in session.view.boards if key in attached])


@action(Permission.OPERATOR, "PUT /boards/{board}/repository")
def set_repository(
    session: Session,
    board: str,
    url: Annotated[
        str, Doc("A git URL, a full path on the server's machine, or `owner/name` on the connected GitHub.")
    ],
    production: Annotated[str | None, Doc("The repository's default branch, unless given.")] = None,
    development: Annotated[str | None, Doc("Where tasks are merged. The production branch, unless given.")] = None,
    token: Annotated[str, Doc("For HTTPS, where the server's user has no git credential. Stored encrypted.")] = "",
) -> RepositoryShape:
    """Attach a repository to a board. An empty one gets a first commit, and a missing development branch is made."""
    db, key, token = session.state, session.view.board(board).key, inputs.secret(token)
    removed_boards.catch_up(session)
    url, earlier = url.strip(), REPOSITORIES.get(db, key)
    repository = known_forges.find(db, url) or Repository(inputs.git_url(url, gets_secret=bool(token)), "", "")
    same = earlier if earlier and earlier.url == repository.url else None
    mirror = Mirror(session, repository, token or (REPOSITORIES.secret(db, key) if same else None))
    with mirror.held():
        mirror.fetch(patiently=True)
        production = _branch(mirror, production or (same and same.production) or mirror.default_branch() or "main")
        kept_apart = same.development if same and same.has_releases else None
        if same and not same.has_releases and development == same.production and not mirror.tip(development):
            development = None  # Its one branch was renamed, and the form still has the old name in its other field.
        development = _branch(mirror, development or kept_apart or production)
        _make_branches(mirror, production, development)
        with atomic(db):
            mirror.repository = _with_commands(
                replace(repository, production=production, development=development), REPOSITORIES.get(db, key)
            )
            if not (earlier and earlier.id == repository.id):
                _leave(session, key)
            REPOSITORIES.put(db, key, mirror.repository, mirror.token)
            if not (same and same.development == development) and len(mirror.boards) == 1:
                repository_refresh.forget(mirror)
            if earlier and earlier.id == repository.id:
                repository_refresh.follow_renaming(mirror, earlier)
            repository_refresh.take_in(mirror, afresh=True)
            LOOKED.delete(db, repository.id)
            MISSING.delete(db, key)
    if not (earlier and earlier.id == repository.id) and len(mirror.boards) == 1:
        submodule_access.allow_at_attaching(mirror)
    return _shape(session, key)


@action(Permission.OPERATOR, "PATCH /boards/{board}/repository")
def set_checks(
    session: Session,
    board: str,
    setup: Annotated[str | None, Doc("The shell command that prepares a clone. An empty text clears it.")] = None,
    checks: Annotated[
        Sequence[str] | None, Doc("The shell commands that a merge must pass. An empty list clears them.")
    ] = None,
    minutes: Annotated[int | None, Doc("After this long, the set-up or a check is stopped.")] = None,
    unsandboxed: Annotated[bool | None, Doc("Consent to run them on a machine that has no sandbox.")] = None,
    preview: Annotated[str | None, Doc("The shell command that serves the app. An empty text clears it.")] = None,
    was_setup: Was = None,
    was_preview: Was = None,
    was_checks: Annotated[str | None, Doc("The checks that you started from, one a line. Others' are merged.")] = None,
) -> RepositoryShape:
    """Set how a board's code is prepared, checked and previewed. What is not given stays as it is."""
    key = session.view.board(board).key
    session.mask.refuse("the set-up", setup, by_agent=False)
    session.mask.refuse("a check", checks, by_agent=False)
    session.mask.refuse("the preview command", preview, by_agent=False)
    setup = None if setup is None else inputs.shell_command(setup, "the set-up")
    commands = None if checks is None else inputs.shell_commands(checks, "check")
    attached = Mirror.of(session, key).repository
    with atomic(session.state):
        old = REPOSITORIES.get(session.state, key) or attached
        listed = Edit(None if commands is None else "\n".join(commands), was_checks, "\n".join(old.checks))
        setup, lines = clashes.merged(f"{key}'s commands", setup=Edit(setup, was_setup, old.setup), checks=listed)
        (preview,) = clashes.merged(f"{key}'s commands", preview=Edit(preview, was_preview, old.preview))
        new = replace(
            old,
            preview=old.preview if preview is None else inputs.shell_command(preview, "the preview command"),
            setup=old.setup if setup is None else inputs.shell_command(setup, "the set-up"),
            checks=old.checks if lines is None else inputs.shell_commands(lines.split("\n"), "check"),
            check_minutes=minutes or old.check_minutes,
            unsandboxed=old.unsandboxed if unsandboxed is None else unsandboxed,
        )
        REPOSITORIES.update(session.state, key, new)
    return _shape(session, key)


@action(Permission.OPERATOR, "PATCH /boards/{board}/repository/approval")
def set_required_approval(
    session: Session,
    board: str,
    always: Annotated[bool | None, Doc("Whether every merge needs it.")] = None,
    paths: Annotated[
        Sequence[str] | None, Doc("The paths whose change needs it, as in a `.gitignore`. An empty list clears them.")
    ] = None,
    was_paths: Annotated[str | None, Doc("The paths that you started from, one a line. Others' are merged.")] = None,
) -> RepositoryShape:
    """Set which of an agent's merges wait for a person's approval. What is not given stays as it is."""
    from mustered.rules import approval_paths

    key = session.view.board(board).key
    wanted = None if paths is None else "\n".join(approval_paths.cleaned(paths))
    attached = Mirror.of(session, key).repository
    with atomic(session.state):
        old = REPOSITORIES.get(session.state, key) or attached
        (lines,) = clashes.merged(f"{key}'s paths", paths=Edit(wanted, was_paths, "\n".join(old.approval_paths)))
        new = replace(
            old,
            always_needs_approval=old.always_needs_approval if always is None else always,
            approval_paths=old.approval_paths if lines is None else approval_paths.cleaned(lines.split("\n")),
        )
        REPOSITORIES.update(session.state, key, new)
    return _shape(session, key)


@action(Permission.OPERATOR, "DELETE /boards/{board}/repository")
def remove_repository(session: Session, board: str) -> Done:
    """Detach a board's repository. Nothing in it changes, and clones with unpushed work are kept."""
    key = board.upper()  # The board itself may be gone.
    removed_boards.catch_up(session)
    if REPOSITORIES.get(session.state, key) is None:
        raise NotFound(f"{session.view.board(board).key} has no repository")
    with atomic(session.state):
        _leave(session, key)
        REPOSITORIES.delete(session.state, key)
        TRIALS.delete(session.state, key)
        MISSING.delete(session.state, key)
    return Done(f"Detached the repository of {key}")


@action(Permission.PERSON, "POST /boards/{board}/repository/fetch")
def fetch_repository(session: Session, board: str) -> RepositoryShape:
    """Look for new commits and pull requests now."""
    key = session.view.board(board).key
    if trouble := look_now(Mirror.of(session, key)).trouble:
        raise Unreachable(trouble)
    repository_events.tell_all(session)
    if missing := MISSING.get(session.state, key):
        raise missing.refusal
    return _shape(session, key)


@action(Permission.READ, "GET /items/{ref}/code")
def get_code(session: Session, ref: str, limit: Annotated[int, Doc("How many commits; 0 for all.")] = PAGE) -> Code:
    """Get the branches, commits and pull requests of an item and its tasks, as last seen."""
    shapes.offset_of(None, limit)
    db, item = session.state, session.view.item(ref)
    if REPOSITORIES.get(db, item.board):
        removed_boards.catch_up(session)
    family = [item, *children(session.view, item)]
    repository, ids = REPOSITORIES.get(db, item.board), [each.id for each in family]
    if repository is None:
        return Code((), (), ())
    commits = repositories.commits_of(db, ids, -1)
    # A commit may be merged after a later one was released.
    merged = [commit.id for commit in commits if commit.merged and repository.has_releases]
    pulls = [pull for pull in repositories.pulls_of(db, *ids) if pull.repository == repository.id]
    mirror = Mirror(session, repository)
    return Code(
        [Branch(*branch) for branch in repositories.branches_of(db, repository.id, ids).items()],
        commits[: limit or None],
        [pull_requests.shape(session, pull) for pull in pulls],
        bool(merged) and not released_commits.is_live(mirror, *merged),
        len(commits),
        ships=next((release_contents.of_release(mirror, p) for p in pulls if p.is_release and p.is_open), None),
        conflicts=[conflict for each in family for conflict in conflict_advice.standing(session, each)],
        can_revert=bool(reverted_tasks.standing_landings(mirror, item)),
    )


def forge_name(session: Session, board: str) -> str | None:
    repository = REPOSITORIES.get(session.state, board)
    return Mirror(session, repository).forge.name if repository else None


def findings(session: Session) -> Iterator[Finding]:
    for listed in list_repositories(session).items:
        shown, topic = _as_it_is_now(session, listed), f"repository of {listed.board}"
        if shown.trouble:
            yield Finding(Level.FAULT, topic, shown.trouble, shown.fix or f"mustered board repo {shown.board} URL")
        else:
            yield Finding(Level.OK, topic, shown.name)
        yield _finding_on_checks(shown)
    for key in sorted(REPOSITORIES.all(session.state).keys() - session.view.boards.keys()):
        text = "its board is gone, and it is kept in case that is undone"
        yield Finding(Level.NOTE, f"repository of {key}", text, f"mustered board repo {key} --remove")
    for name, kept in KEPT.all(session.state).items():
        if kept.unpushed_at:
            text = f"{kept.ref} is over, and its clone is kept for its unpushed work"
            places = (f"clones/{name} on {m}" if m else str(run_folders.clones(session) / name) for m in kept.machines)
            yield Finding(Level.NOTE, "clones", text, f"save what you need, and delete {' and '.join(places)}")


def _finding_on_checks(shown: RepositoryShape) -> Finding:
    topic = f"checks of {shown.board}"
    setup = [f"set-up `{shown.setup}`"] if shown.setup else []
    if not shown.checks:
        text = "; ".join(["unchecked: Mustered tests nothing before a merge", *setup])
        return Finding(Level.NOTE, topic, text, f"mustered board repo {shown.board} --check CMD")
    if shown.obstacle:
        return Finding(Level.FAULT, topic, shown.obstacle, shown.obstacle_fix)
    text = ", ".join([*setup, *(f"`{check}`" for check in shown.checks)])
    return Finding(Level.OK, topic, text + ", also without a sandbox" * shown.unsandboxed)


def _as_it_is_now(session: Session, shown: RepositoryShape) -> RepositoryShape:
    """A repository that is known to be out of reach is not waited for again."""
    if shown.trouble and not shown.fix:
        return shown
    try:
        with (mirror := Mirror.of(session, shown.board)).held():
            mirror.fetch()
            missing_branches.check(mirror)
    except MusteredError as error:
        return replace(shown, trouble=error.message, fix=None)
    return _shape(session, shown.board)


def _shape(session: Session, board: str) -> RepositoryShape:
    repository = REPOSITORIES.all(session.state)[board]
    looked = LOOKED.get(session.state, repository.id) or Looked()
    shown = RepositoryShape(**vars(repository), board=board, looked=looked.at or None, trouble=looked.trouble)
    if obstacle := runner.obstacle(Mirror(session, repository)):
        needs_consent = not runner.obstacle(Mirror(session, replace(repository, unsandboxed=True)))
        shown = replace(shown, obstacle=obstacle.message, obstacle_fix=obstacle.hint, needs_consent=needs_consent)
    if repository.preview and (refusal := obstacles.find(session)):
        shown = replace(shown, preview_obstacle=refusal.message, preview_fix=refusal.hint)
    missing = None if looked.trouble else MISSING.get(session.state, board)
    return replace(shown, trouble=missing.text, fix=missing.fix) if missing else shown


def _with_commands(repository: Repository, earlier: Repository | None) -> Repository:
    """Checks follow a board to another address, so that no move leaves it unchecked. Consent is for one repository."""
    if earlier is None:
        return repository
    return replace(
        repository,
        setup=earlier.setup,
        checks=earlier.checks,
        preview=earlier.preview,
        check_minutes=earlier.check_minutes,
        always_needs_approval=earlier.always_needs_approval,
        approval_paths=earlier.approval_paths,
        unsandboxed=earlier.unsandboxed and earlier.name == repository.name,
    )


def _branch(mirror: Mirror, name: str) -> str:
    is_valid = not git.attempt(Path(), "check-ref-format", f"refs/heads/{name}").returncode
    if not is_valid or f"{name}/".startswith(("-", TASK_BRANCHES, RELEASE_BRANCHES, PROPOSALS)) or name == "HEAD":
        raise Invalid(f"“{name}” cannot be a production or development branch")
    mirror.refuse_board(name)
    return name


def _make_branches(mirror: Mirror, production: str, development: str) -> None:
    with_code = [branch for branch in mirror.tips() if not mirror.holds_the_board(branch)]
    if not with_code:
        first = mirror.commit(mirror.objects.build_tree(None, {}), [], "Start the repository\n", mirror.session.actor)
        if not mirror.push(first, production):
            mirror.fetch()
    elif production not in with_code:
        raise NotFound(f"the repository has no branch {production}", hint=suggest(production, with_code))
    if not (mirror.tip(development) or mirror.push(mirror.require(production), development)):
        mirror.fetch()


def _leave(session: Session, board: str) -> None:
    """Its runs stop, since their working folder is about to be another."""
    if earlier := REPOSITORIES.get(session.state, board):
        repository_refresh.leave(session, board, earlier.id)
    for run in runs.find(session.state, RunStatus.RUNNING):
        if run.abilities.is_hosted and any(i.board == board for i in session.view.matching(run.item_id)):
            endings.interrupt(session, run, "The board's repository was changed.")
