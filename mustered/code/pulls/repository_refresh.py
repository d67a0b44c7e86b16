"""Bringing what the server knows into step with a repository. Most of it expects the mirror to be held."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from mustered.code.forge_threads import incoming
from mustered.code.mirrors import missing_branches, released_commits
from mustered.code.mirrors.mirror import Mirror, message_of, summary
from mustered.code.pulls import repository_events
from mustered.code.task_clones import clones
from mustered.model.code import Outcome, Pull, Repository, fixed_refs, named_refs
from mustered.model.errors import Busy, Refused, Unreachable
from mustered.model.forges import CheckOutcome, ForgePull, PullState
from mustered.model.items import Item, ItemType
from mustered.model.merge_queue import Cause, Landing
from mustered.model.times import stamp
from mustered.store.disk.sqlite import atomic
from mustered.store.session import Session
from mustered.store.state import code_news, merge_queue, repositories
from mustered.store.state.code_news import News
from mustered.store.state.merge_queue import LANDINGS
from mustered.store.state.repositories import REVERTED, SEEN

_MOST_COMMITS = 100


def look(mirror: Mirror) -> None:
    db, forge, key = mirror.session.state, mirror.forge, f"{mirror.repository.id} pulls"
    with mirror.held():
        # Asked first, so that the fetch brings every commit that they name.
        hosted = forge.pulls(SEEN.get(db, key))
        mirror.fetch(patiently=True)
        if missing_branches.check(mirror):
            hosted = forge.pulls(SEEN.get(db, key))
            mirror.fetch()
        take_in(mirror, afresh=True)
        for found in hosted[::-1]:
            adopt(mirror, found)
        released_commits.complete_records(mirror)
    updated = {found.number for found in hosted}
    for listed in repositories.open_pulls(db, mirror.repository.id):
        if listed.reverts or any(item.is_open for item in linked(mirror.session, listed)):
            with mirror.held():
                pull = repositories.get_pull(db, listed.repository, listed.number) or listed
                incoming.follow(mirror, pull, has_changed=pull.number in updated)
                _read_reviews(mirror, pull, with_feedback=pull.number in updated)
    if hosted:
        SEEN.put(db, key, max(found.updated for found in hosted))


def linked(session: Session, pull: Pull) -> list[Item]:
    """Its items and its approval tasks, but for deleted ones."""
    ids = [*repositories.items_of(session.state, pull), *repositories.items_of(session.state, pull, approves=True)]
    return [item for item_id in ids for item in session.view.matching(item_id)]


def refreshed(mirror: Mirror, pull: Pull) -> Pull:
    """One pull request as it stands now."""
    if not pull.is_open:
        return pull
    hosted = mirror.forge.pull(pull.number)
    mirror.fetch()
    if missing_branches.check(mirror):
        hosted = mirror.forge.pull(pull.number)
    take_in(mirror)
    if hosted:
        adopt(mirror, hosted)
    pull = repositories.get_pull(mirror.session.state, pull.repository, pull.number) or pull
    incoming.take_in(mirror, pull, is_thorough=True)
    return _read_reviews(mirror, pull)


def last_seen(mirror: Mirror, pull: Pull) -> tuple[Pull, str | None]:
    """As it stands now, or else as it was last seen and with the reason. It takes the mirror itself."""
    try:
        with mirror.held():
            return refreshed(mirror, pull), None
    except (Unreachable, Busy, Refused) as error:
        known = repositories.get_pull(mirror.session.state, pull.repository, pull.number)
        return known or pull, mirror.session.mask(error.message)


def take_in(mirror: Mirror, *, afresh: bool = False) -> None:
    """Read the mirror's branches, with no use of the network.

    Every task leaves a branch behind, so one that has not moved is matched to the board's items only `afresh`."""
    db = mirror.session.state
    with atomic(db):
        _read_branches(mirror, afresh=afresh)
        for development in {repository.development for repository in mirror.boards.values()}:
            _read_merged(mirror, development)
        for pull in repositories.open_pulls(db, mirror.repository.id):
            _follow_branches(mirror, pull)


def adopt(mirror: Mirror, hosted: ForgePull) -> Pull | None:
    """A forge's pull request counts if its branch or title names an item. A fork's is a stranger's, and does not."""
    db = mirror.session.state
    with atomic(db):
        pull = repositories.get_pull(db, mirror.repository.id, hosted.number)
        if pull is None:
            named = _items_of_branch(mirror, hosted.head, clones.owners(mirror)) or _items(
                mirror, named_refs(hosted.title)
            )
            if hosted.from_fork or not named:
                return None
            pull = repositories.save_pull(db, replace(record_of(mirror, hosted), state=hosted.state))
            for item in named:
                repositories.link(db, pull, item.id)
        current = replace(pull, title=hosted.title, base=hosted.base, merged_by=pull.merged_by or hosted.merged_by)
        if hosted.state is PullState.OPEN:
            return _follow_branches(mirror, repositories.save_pull(db, replace(current, state=PullState.OPEN)))
        return end(
            mirror, replace(current, head_commit=hosted.head_commit, merge_commit=hosted.merge_commit), hosted.state
        )


def record_of(mirror: Mirror, found: ForgePull) -> Pull:
    session, forge, head, base, tip = mirror.session, mirror.forge, found.head, found.base, found.head_commit
    logins = {(forge.login_of(member) or "").lower(): member.handle for member in session.view.members.values()}
    author = logins.get(found.author.lower(), found.author)
    is_release = any(each.is_release(head, base) for each in mirror.boards.values())
    parted = _parted(mirror, base, tip, is_own_release=is_release and not found.url) or tip
    repository, opened = mirror.repository.id, stamp(session.now)
    return Pull(
        repository, found.number, found.title, head, base, tip, parted, author, opened, is_release, url=found.url
    )


def end(mirror: Mirror, pull: Pull, state: PullState) -> Pull:
    """Its approval tasks close either way, which wakes whoever asked for the release. A task's holder is told."""
    session, by = mirror.session, f" by {pull.merged_by}" if pull.merged_by else ""
    is_merged = state is PullState.MERGED
    text = f"{pull.name.capitalize()} was {f'merged into {pull.base}{by}' if is_merged else 'closed without merging'}"
    sequel = ". Check production, and close the issue if it is open." if is_merged else ", so nothing was released."
    with atomic(session.state):
        for task in repositories.items_of(session.state, pull, approves=True):
            code_news.add(session.state, News(f"approval {task}", task, Outcome.CLOSE, text + sequel))
        # After a rebase, no commit on the branch need name the item.
        if pull.merge_commit and not pull.is_release and mirror.objects.has(pull.merge_commit):
            for item_id in repositories.items_of(session.state, pull):
                repositories.save_commit(
                    session.state, item_id, summary(mirror.objects.commit(pull.merge_commit), merged=True)
                )
        if is_merged and pull.reverts and not repository_events.count(session, pull, "reverted "):
            REVERTED.put(session.state, pull.key, pull.number)
        holders = {item.assignee for item in linked(session, pull)}
        is_news = pull.is_open and not (pull.is_release or (is_merged and _is_the_queues(mirror, pull)))
        if is_news and holders != {pull.merged_by or session.actor.handle}:
            repository_events.about(session, pull, state, Outcome.WAKE_ASSIGNEE, f"{text}.", lasting=True)
        return repositories.save_pull(session.state, replace(pull, state=state, awaited_by=None))


def has_landed(mirror: Mirror, landing: Landing, pull: Pull) -> bool:
    """`pull` is one of the landing's. A forge makes a commit of its own."""
    if pull.url:
        return pull.state is PullState.MERGED and pull.head_commit == landing.parts[0].approval.head
    return mirror.objects.has(landing.commit) and not mirror.lacks(landing.parts[0].approval.branch, landing.commit)


def _is_the_queues(mirror: Mirror, pull: Pull) -> bool:
    """The queue tells of its own landing, once that is recorded."""
    own = (each for each in LANDINGS.all(mirror.session.state).values() if pull.key in each.pulls)
    return any(has_landed(mirror, each, replace(pull, state=PullState.MERGED)) for each in own)


def supersede(mirror: Mirror, pull: Pull, head: str) -> Pull:
    """Put a pull request from another branch in the place of one that the forge could not merge."""
    session, db, forge = mirror.session, mirror.session.state, mirror.forge
    hosted = forge.open_pull(head, pull.base, pull.title, f"In place of #{pull.number}.\n\n{pull.body}")
    successor = replace(record_of(mirror, hosted), author=pull.author, body=pull.body)
    with atomic(db):
        repositories.save_pull(db, successor)
        for approves in (False, True):
            for item_id in repositories.items_of(db, pull, approves=approves):
                repositories.link(db, successor, item_id, approves=approves)
                repositories.unlink(db, pull, item_id)
        repositories.save_pull(db, replace(pull, state=PullState.CLOSED, awaited_by=None))
        text = (
            f"{forge.name} could not merge #{pull.number} as it was, "
            f"so [{successor.name}]({successor.url}) takes its place."
        )
        for task in repositories.items_of(db, successor, approves=True):
            code_news.add(session.state, News(f"superseded {successor.url} {task}", task, Outcome.WAKE_ASSIGNEE, text))
    forge.close_pull(pull.number)
    return successor


def follow_renaming(mirror: Mirror, earlier: Repository) -> None:
    """The pull requests that Mustered keeps go on with the branches that took the place of missing ones."""
    now = mirror.repository
    for pull in repositories.open_pulls(mirror.session.state, now.id):
        if not pull.url and earlier.is_release(pull.head, pull.base):
            head, base = now.development, now.production
        elif not pull.url and pull.base == earlier.development:
            head, base = pull.head, now.development
        else:
            continue
        if not (mirror.tip(pull.head) and mirror.tip(pull.base)):
            repositories.save_pull(mirror.session.state, replace(pull, head=head, base=base))


def leave(session: Session, board: str, repository: str) -> None:
    """A board gives up a repository. Nothing on it may go on waiting for a pull request there."""
    merge_queue.refuse_all(session.state, Cause("the board gave up its repository", "merge it again"), board)
    for pull in repositories.open_pulls(session.state, repository):
        for item in (item for item in linked(session, pull) if item.board == board):
            key = f"left {item.id} {pull.number} {stamp(session.now)}"
            text = f"The board no longer has the repository of {pull.name}, which has to be opened anew."
            if not pull.is_release:
                code_news.add(session.state, News(key, item.id, Outcome.SEND_BACK, text))
            elif repositories.is_approval(session.state, item.id):
                code_news.add(session.state, News(key, item.id, Outcome.CLOSE, text))
            repositories.unlink(session.state, pull, item.id)


def _read_branches(mirror: Mirror, *, afresh: bool) -> None:
    db, repository, tips = mirror.session.state, mirror.repository.id, mirror.tips()
    owners, known = clones.owners(mirror), repositories.branches(db, repository)
    unmoved = {(name, item_id, tip) for name, item_id, tip in known if tips.get(name) == tip and name not in owners}
    found = set() if afresh else unmoved
    others = tips.keys() - {name for name, _, _ in found}
    found |= {(name, item.id, tips[name]) for name in others for item in _items_of_branch(mirror, name, owners)}
    if found == known:
        return
    shared = [tips[b] for r in mirror.boards.values() for b in (r.development, r.production) if b in tips]
    for _, item_id, tip in found - known:
        for commit in mirror.objects.commits(tip, *shared)[-_MOST_COMMITS:]:
            repositories.save_commit(db, item_id, summary(commit, merged=False))
    repositories.replace_branches(db, repository, known - found, found - known)


def _read_merged(mirror: Mirror, branch: str) -> None:
    """What the branch held when it was attached closes nothing."""
    session, key, tip = mirror.session, f"{mirror.repository.id} refs/heads/{branch}", mirror.tip(branch)
    seen = SEEN.get(session.state, key)
    if not tip or tip == seen:
        return
    for commit in mirror.objects.commits(tip, seen) if seen and mirror.objects.has(seen) else ():
        message, shown = message_of(commit), summary(commit, merged=True)
        repositories.note_merged(session.state, shown.id)
        for item in _items(mirror, named_refs(message)):
            repositories.save_commit(session.state, item.id, shown)
        for item in _items(mirror, fixed_refs(message)):
            is_ours = mirror.boards[item.board].development == branch
            if is_ours and item.type is ItemType.TASK and not repositories.is_approval(session.state, item.id):
                text = f"Commit {shown.id[:10]} on {branch} fixes this.{repository_events.quoted(shown.subject)}"
                # A rebase gives the commit another id, and must not close a task that was opened again.
                code_news.add(
                    session.state, News(f"fixed {item.id} {shown.time} {shown.subject}", item.id, Outcome.CLOSE, text)
                )
    SEEN.put(session.state, key, tip)


def forget(mirror: Mirror) -> None:
    """For a repository that is attached anew."""
    SEEN.delete(mirror.session.state, f"{mirror.repository.id} refs/heads/{mirror.repository.development}")


def _follow_branches(mirror: Mirror, pull: Pull) -> Pull:
    """A pull request that Mustered keeps ends when someone merges its branch by hand, or deletes it."""
    tip, base = mirror.tip(pull.head), mirror.tip(pull.base)
    head = tip or pull.head_commit
    if (
        not pull.url
        and base
        and mirror.objects.is_ancestor(pull.head_commit, base)
        and mirror.objects.is_ancestor(head, base)
    ):
        return end(mirror, pull, PullState.MERGED)
    if not pull.url and base and (pull.is_release or not tip) and _was_squashed(mirror, pull, base, head):
        return end(mirror, replace(pull, head_commit=head, merge_commit=base), PullState.MERGED)
    if not (pull.url or tip or pull.is_release):  # A release waits for its branch's new name.
        return end(mirror, pull, PullState.CLOSED)
    parted = _parted(mirror, pull.base, head, is_own_release=pull.is_release and not pull.url)
    current = replace(pull, head_commit=head, base_commit=parted if parted and parted != head else pull.base_commit)
    if head != pull.head_commit:
        current = replace(current, checks=(), awaited_by=None)
    return current if current == pull else repositories.save_pull(mirror.session.state, current)


def _was_squashed(mirror: Mirror, pull: Pull, base: str, head: str) -> bool:
    objects = mirror.objects
    if not (objects.has(head) and objects.has(pull.base_commit)):
        return False
    changes_something = objects.commit(head).tree_id != objects.commit(pull.base_commit).tree_id
    return changes_something and released_commits.adds_nothing(mirror, base, head)


def _read_reviews(mirror: Mirror, pull: Pull, *, with_feedback: bool = True) -> Pull:
    """A comment or a review updates its pull request on the forge. A check does not."""
    session, forge = mirror.session, mirror.forge
    if not pull.is_open:
        return pull
    checks, feedback = tuple(forge.checks(pull.head_commit)), forge.feedback(pull.number) if with_feedback else []
    with atomic(session.state):
        for said in feedback:
            text = f"{said.author} commented on [{pull.name}]({said.url}).{repository_events.quoted(said.body)}"
            repository_events.about(session, pull, f"said {said.id}", Outcome.WAKE_AUTHOR, text, lasting=True)
        current = replace(pull, checks=checks)
        outcomes, failure = {check.outcome for check in checks}, f"failed {pull.head_commit}"
        if has_failed := CheckOutcome.FAILED in outcomes:
            _tell_of_failure(mirror, current)
        else:
            repository_events.withdraw(session, pull, failure)
        if pull.awaited_by and (has_failed or CheckOutcome.PENDING not in outcomes):
            if not repository_events.is_waiting(session, pull, failure):
                text = f"The checks of {pull.name} have {'failed again' if has_failed else 'passed'}."
                runs = " ".join(check.id for check in checks)
                repository_events.about(
                    session, pull, f"awaited {pull.head_commit} {runs}", Outcome.WAKE_ASSIGNEE, text
                )
            current = replace(current, awaited_by=None)
        return current if current == pull else repositories.save_pull(session.state, current)


def _tell_of_failure(mirror: Mirror, pull: Pull) -> None:
    failed = [check for check in pull.checks if check.outcome is CheckOutcome.FAILED]
    details = "\n\n".join("\n".join(filter(None, (check.name, check.summary, check.url))) for check in failed)
    text = f"Checks failed on [{pull.name}]({pull.url}) at {pull.head_commit[:10]}.{repository_events.quoted(details)}"
    repository_events.about_failed_checks(mirror.session, pull, "failed", text, alert_key=f"failing {pull.url}")


def _parted(mirror: Mirror, base: str, head: str, *, is_own_release: bool) -> str | None:
    """A hosted forge goes by history alone. A release that Mustered merges itself also leaves out what was squashed."""
    if not ((tip := mirror.tip(base)) and mirror.objects.has(head)):
        return None
    return released_commits.base(mirror, tip, head) if is_own_release else mirror.objects.merge_base(tip, head)


def _items_of_branch(mirror: Mirror, branch: str, owners: Mapping[str, str]) -> list[Item]:
    """A clone's branch stays with its item, even where another has since taken its number."""
    return mirror.session.view.matching(owners[branch]) if branch in owners else _items(mirror, named_refs(branch))


def _items(mirror: Mirror, refs: Iterable[str]) -> list[Item]:
    found = (mirror.session.view.resolve(ref) for ref in sorted(refs)[:_MOST_COMMITS])
    return [item for item in found if item and item.board in mirror.boards]
