"""Starting, reading and stopping previews."""

from contextlib import suppress

from mustered.code.mirrors.mirror import Mirror
from mustered.code.previews import obstacles, origins, records
from mustered.code.previews.origins import ORIGINS
from mustered.code.previews.records import PREVIEWS, Preview, Stage
from mustered.code.pulls import pull_items, pull_requests, repository_refresh
from mustered.code.pulls.pull_requests import Number
from mustered.model.code import Pull
from mustered.model.errors import NotFound, Refused, Unreachable
from mustered.model.frozen import frozen
from mustered.model.items import Item
from mustered.model.names import new_id
from mustered.model.times import stamp
from mustered.model.words import counted
from mustered.registry.action import action
from mustered.rules.permissions import Permission
from mustered.runs import limits
from mustered.store.disk.locks import is_locked
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import repositories
from mustered.store.state.repositories import REPOSITORIES
from mustered.tracker import shapes
from mustered.tracker.shapes import Done, Page


@frozen
class PreviewShape:
    ref: str
    number: int
    title: str
    commit: str
    is_outdated: bool
    """The pull request has another commit by now."""
    stage: Stage
    cause: str | None
    """Why it failed or stopped."""
    url: str | None
    """It holds no secret. A browser that opens it has to be signed in to Mustered."""
    by: str
    started: str


@frozen
class PreviewDetail(PreviewShape):
    setup: str
    command: str
    log: str
    """The latest output of the set-up, or of the app once that has started."""


@action(Permission.PERSON, "POST /items/{ref}/pull/preview 202")
def start_preview(session: Session, ref: str, number: Number = None) -> PreviewDetail:
    """Run a pull request's app in the sandbox, at its latest commit. One that runs at that commit is left as it is."""
    db, item = session.state, session.view.item(ref)
    pull = pull_requests.still_open(pull_requests.of_item(session, item, number))
    repository, name = REPOSITORIES.all(db)[item.board], origins.name_of(db, pull)
    if not repository.preview:
        hint = f"an operator names it, with: mustered board repo {item.board} --preview CMD"
        raise Refused(f"{item.board} has no command that starts its app", hint=hint)
    if not is_locked(records.host_lock(session.workspace)):
        raise Refused("a preview is shown by the server, and none is running", hint="start it: mustered serve")
    if obstacle := obstacles.find(session):
        raise obstacle
    # A repository that is out of reach must not keep anyone from trying what was last fetched.
    with suppress(Unreachable), (mirror := Mirror.of(session, item.board)).held():
        pull = pull_requests.still_open(repository_refresh.refreshed(mirror, pull))
    with atomic(db):
        preview = PREVIEWS.get(db, name)
        if not (preview and preview.is_active and preview.commit == pull.head_commit):
            if refusal := lack_of_room(session, pull):
                raise refusal
            what = (item.board, repository.id, pull.number, pull.head_commit, repository.setup, repository.preview)
            PREVIEWS.put(
                db, name, preview := Preview(new_id(12), name, *what, session.actor.handle, stamp(session.now))
            )
    return _detail(session, item, pull, preview)


@action(Permission.READ, "GET /items/{ref}/pull/preview")
def get_preview(session: Session, ref: str, number: Number = None) -> PreviewDetail:
    """Get how far a pull request's preview is, with its log."""
    item = session.view.item(ref)
    pull = pull_requests.of_item(session, item, number)
    if found := latest(session, item, pull):
        return found
    raise NotFound(f"{pull.name} has no preview", hint=f"mustered pr preview {item.ref}")


@action(Permission.PERSON, "DELETE /items/{ref}/pull/preview")
def stop_preview(session: Session, ref: str, number: Number = None) -> Done:
    """Stop a pull request's preview."""
    item = session.view.item(ref)
    preview = _of_pull(session, pull_requests.of_item(session, item, number))
    if not (preview and preview.is_active):
        return Done(f"No preview of {item.ref} is running")
    records.advance(session.state, preview, Stage.STOPPED, f"{session.actor.handle} stopped it")
    return Done(f"Stopped the preview of {item.ref}")


@action(Permission.READ, "GET /previews")
def list_previews(session: Session) -> Page[PreviewShape]:
    """List the previews that are starting or running."""
    active = sorted((each for each in records.current(session).values() if each.is_active), key=lambda p: p.started)
    return shapes.page(session.view, [shown for each in active if (shown := shape(session, each))])


def latest(session: Session, item: Item, pull: Pull) -> PreviewDetail | None:
    preview = _of_pull(session, pull)
    return _detail(session, item, pull, preview) if preview else None


def shape(session: Session, preview: Preview) -> PreviewShape | None:
    """None once its item is gone."""
    pull = repositories.get_pull(session.state, preview.repository, preview.number)
    return next((_shape(session, item, pull, preview) for item in pull_items.of(session, pull)), None) if pull else None


def lack_of_room(session: Session, pull: Pull) -> Refused | None:
    own, most = origins.name_of(session.state, pull), limits.limits(session).concurrent_previews
    if sum(each.is_active for name, each in records.current(session).items() if name != own) < most:
        return None
    return Refused(
        f"only {counted(most, 'preview')} may run at a time",
        hint="stop another one, or have an operator raise the limit concurrent_previews",
    )


def _of_pull(session: Session, pull: Pull) -> Preview | None:
    return records.current(session).get(origins.name_of(session.state, pull))


def _shape(session: Session, item: Item, pull: Pull, preview: Preview) -> PreviewShape:
    served = ORIGINS.get(session.state, "")
    return PreviewShape(
        ref=item.ref,
        number=pull.number,
        title=pull.title,
        commit=preview.commit,
        is_outdated=preview.commit != pull.head_commit,
        stage=preview.stage,
        cause=preview.cause,
        url=served.url(preview.name) if served and served.domain else None,
        by=preview.by,
        started=preview.started,
    )


def _detail(session: Session, item: Item, pull: Pull, preview: Preview) -> PreviewDetail:
    log = ""
    with suppress(FileNotFoundError):
        log = records.log_file(session.workspace, preview).read_text(encoding="utf-8")
    shown = vars(_shape(session, item, pull, preview))
    return PreviewDetail(**shown, setup=preview.setup, command=preview.command, log=log)


def offer(session: Session, item: Item, number: int) -> tuple[bool, PreviewShape | None]:
    """For a pull request's button: whether its board has a command for previews, and its latest one."""
    if not ((repository := REPOSITORIES.get(session.state, item.board)) and repository.preview):
        return False, None
    preview = _of_pull(session, pull := pull_requests.of_item(session, item, number))
    return True, _shape(session, item, pull, preview) if preview else None
