"""One repository's issues, and the records that an import and the sync make of them."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from propcache.api import cached_property

from mustered.code.forges.github import reviews
from mustered.code.forges.github.api import Api, Declined, Json
from mustered.files.yaml_values import Value
from mustered.model.boards import Stage
from mustered.model.errors import NotFound
from mustered.model.members import stranger
from mustered.store.index.snapshot import Snapshot
from mustered.transfer.imports.source_records import IMPORTED, STRANGER, Batch, Person, Record, Remark

KIND = "github"
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
_GONE = (301, 404, 410)


class Issues:
    def __init__(self, api: Api, full_name: str, view: Snapshot, *, adds_members: bool) -> None:
        found = api.find(f"/repos/{full_name}")
        if found is None:
            hint = "check its name; a private one takes a token, or an operator and a connection that covers it"
            raise NotFound(f"GitHub has no repository {full_name}, or hides it", hint=hint)
        self.api, self.repository, self.path = api, found, f"/repos/{found['full_name']}"
        self._adds_members = adds_members
        self._team = {m.github.lower() for m in view.members.values() if m.github and not m.is_agent}

    def listed(self, **query: Json) -> Iterator[Json]:
        return (each for each in self.api.each(f"{self.path}/issues", **query) if self._is_ours(each))

    def one(self, number: str) -> Json:
        """None for one that was deleted or moved to another repository, and for a pull request."""
        try:
            found = self.api.get(f"{self.path}/issues/{int(number)}")
        except Declined as refusal:
            if refusal.status not in _GONE:
                raise
            return None
        return found if self._is_ours(found) and self.key(found) == number else None

    def below(self, issue: Json, what: str) -> list[Json]:
        return list(self.api.each(f"{self.path}/issues/{issue['number']}/{what}"))

    def key(self, issue: Json) -> str:
        """Its number. One of another repository goes by its address, which names no record."""
        return str(issue["number"] if self._is_ours(issue) else issue["html_url"])

    def _is_ours(self, issue: Json) -> bool:
        return not issue.get("pull_request") and issue["html_url"].startswith(f"{self.repository['html_url']}/issues/")

    @cached_property
    def _writers(self) -> set[str] | None:
        """None where the credential may not ask."""
        try:
            people = self.api.each(f"{self.path}/collaborators")
            return {each["login"].lower() for each in people if self._may_write(each)}
        except Declined:
            return None

    def _may_write(self, collaborator: Json) -> bool:
        """The list does not have to say."""
        if "permissions" in collaborator:
            return bool(collaborator["permissions"]["push"])
        return reviews.may_write(self.api, self.path, collaborator["login"])

    def trusts(self, user: Json, association: str | None = None) -> bool:
        """A person on the team, or one who may write to the repository."""
        if not user or user["type"] == "Bot":
            return False
        if user["login"].lower() in self._team or association == "OWNER":
            return True
        return association in _INSIDERS if self._writers is None else user["login"].lower() in self._writers

    def _person(self, user: Json, association: str | None) -> Person:
        login = user["login"] if user else "ghost"
        if self.trusts(user, association):
            return Person(login=login, github=login, stranger=not self._adds_members)
        return Person(handle=stranger(login))

    def parent(self, issue: Json) -> str | None:
        url: str | None = issue.get("parent_issue_url")
        return url and (url.partition(f"{self.path}/issues/")[2] or url)

    def record(self, issue: Json, comments: Sequence[Json], parent: str | None) -> Record:
        author = self._person(issue["user"], issue.get("author_association"))
        assignees = issue.get("assignees") or []
        # Where GitHub will not say who may write, being assigned is the best sign of it.
        assignee = next((self._person(a, "COLLABORATOR") for a in assignees if self.trusts(a, "COLLABORATOR")), None)
        has_blockers = (issue.get("issue_dependencies_summary") or {}).get("total_blocked_by")
        extra: dict[str, Value] = {
            "url": issue["html_url"],
            "issue_type": (issue.get("type") or {}).get("name"),
            "assignees": [each["login"] for each in assignees] if len(assignees) > bool(assignee) else None,
            "state_reason": reason if (reason := issue.get("state_reason")) in ("not_planned", "duplicate") else None,
        }
        return Record(
            id=self.key(issue),
            title=issue["title"],
            description=issue.get("body") or "",
            stage=Stage.QUEUED if issue["state"] == "open" else Stage.DONE,
            assignee=assignee,
            author=author,
            labels=[label if isinstance(label, str) else label["name"] for label in issue["labels"]],
            milestone=(issue["milestone"] or {}).get("title"),
            parent=parent,
            blocked_by=list(map(self.key, self.below(issue, "dependencies/blocked_by"))) if has_blockers else (),
            comments=[self._remark(comment) for comment in comments],
            created=datetime.fromisoformat(issue["created_at"]),
            closed=datetime.fromisoformat(issue["closed_at"]) if issue["closed_at"] else None,
            extra=extra,
            hold=STRANGER if author.handle else IMPORTED,
        )

    def _remark(self, comment: Json) -> Remark:
        author = self._person(comment["user"], comment.get("author_association"))
        return Remark(
            str(comment["id"]), comment.get("body") or "", author, datetime.fromisoformat(comment["created_at"])
        )


def batch(origin: str, issues: Sequence[Json], records: Sequence[Record]) -> Batch:
    milestones = {m["title"]: m["due_on"] and m["due_on"][:10] for each in issues if (m := each["milestone"])}
    return Batch(KIND, origin.lower(), records, milestones=milestones)
