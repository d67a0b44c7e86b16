"""What is said about a pull request: reviews, line comments, and comments in its conversation."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from urllib.parse import quote

from mustered.code.forges.forge import Misplaced
from mustered.code.forges.github.api import Api, Declined, Json
from mustered.model.forges import Feedback, ForgeComment, ForgeDiscussion, ForgeReview, OutgoingReview
from mustered.model.reviews import Side, Spot, Verdict
from mustered.model.times import instant

BODY_CHARS = 65_536
_VERDICTS = {
    "APPROVED": Verdict.APPROVED,
    "CHANGES_REQUESTED": Verdict.CHANGES_REQUESTED,
    "COMMENTED": Verdict.COMMENTED,
}
_EVENTS = {Verdict.APPROVED: "APPROVE", Verdict.CHANGES_REQUESTED: "REQUEST_CHANGES", Verdict.COMMENTED: "COMMENT"}
_ABOUT_A_PLACE = re.compile(r"\b(line|diff|hunk|position|path|commit)", re.IGNORECASE)


def permission(api: Api, path: str, login: str) -> str:
    found = api.find(f"{path}/collaborators/{quote(login, safe='')}/permission")
    return str(found["permission"]) if found else "none"


def may_write(api: Api, path: str, login: str) -> bool:
    return permission(api, path, login) in ("admin", "write")


def feedback(api: Api, path: str, number: int) -> list[Feedback]:
    is_writer = writers(api, path)
    return [
        Feedback(f"comment-{each['id']}", each["user"]["login"], each["body"], each["html_url"])
        for each in api.each(f"{path}/issues/{number}/comments")
        if (each.get("body") or "").strip() and is_writer(each["user"])
    ]


def writers(api: Api, path: str) -> Callable[[Json], bool]:
    """Whether an account is a person's who may write. GitHub is asked once for each."""
    is_allowed = cache(partial(may_write, api, path))
    return lambda user: bool(user) and not _is_bot(user) and is_allowed(user["login"])


def discussion(api: Api, path: str, number: int) -> ForgeDiscussion:
    """A personal token also sees its owner's pending review, which is theirs alone until they submit it."""
    is_writer = writers(api, path)

    def about(kind: str, each: Json, time: str, commit: str | None) -> tuple[str, str, bool, bool, str, str, str]:
        user, body, moment = each["user"], each.get("body") or "", instant(datetime.fromisoformat(time))
        login = user["login"] if user else "ghost"
        return f"{kind}-{each['id']}", login, is_writer(user), _is_bot(user), body, moment, commit or ""

    reviews = {
        each["id"]: ForgeReview(
            *about("review", each, each["submitted_at"], each["commit_id"]), _VERDICTS.get(each["state"])
        )
        for each in api.each(f"{path}/pulls/{number}/reviews")
        if each["state"] != "PENDING"
    }
    comments = [
        ForgeComment(
            *about("line", each, each["created_at"], each["original_commit_id"]),
            thread=f"line-{each.get('in_reply_to_id') or each['id']}",
            review=review.id if review else None,
            spot=_spot(each),
        )
        for each in api.each(f"{path}/pulls/{number}/comments")
        if (review := reviews.get(each["pull_request_review_id"])) or not each["pull_request_review_id"]
    ]
    return ForgeDiscussion(list(reviews.values()), comments)


def has_comment(api: Api, path: str, comment: str) -> bool:
    return api.find(f"{path}/pulls/comments/{_number(comment)}") is not None


def send(api: Api, path: str, number: int, review: OutgoingReview, login: str | None) -> None:
    """Everyone shares the credential. A verdict under it would lend them its say in GitHub's own rules."""
    is_theirs = bool(login) and (review.reviewer or "").lower() == str(login).lower()
    request = {
        "commit_id": review.commit,
        "body": review.body[:BODY_CHARS],
        "event": _EVENTS[review.verdict if is_theirs else Verdict.COMMENTED],
        "comments": [_place(spot) | {"body": body[:BODY_CHARS]} for spot, body in review.comments],
    }
    try:
        api.send("POST", f"{path}/pulls/{number}/reviews", {key: value for key, value in request.items() if value})
    except Declined as refusal:
        if refusal.status == 422 and is_theirs and "your own pull request" in refusal.said:
            send(api, path, number, review, None)
        elif refusal.status == 422 and _ABOUT_A_PLACE.search(refusal.said):
            raise Misplaced(refusal.message) from None
        else:
            raise


def reply(api: Api, path: str, number: int, first: str, body: str) -> None:
    api.send("POST", f"{path}/pulls/{number}/comments/{_number(first)}/replies", {"body": body[:BODY_CHARS]})


def reword(api: Api, path: str, number: int, remark: str, body: str) -> None:
    method, kind = ("PUT", f"{number}/reviews") if remark.startswith("review-") else ("PATCH", "comments")
    with _unless_gone():
        api.send(method, f"{path}/pulls/{kind}/{_number(remark)}", {"body": body[:BODY_CHARS]})


def delete_comment(api: Api, path: str, comment: str) -> None:
    with _unless_gone():
        api.send("DELETE", f"{path}/pulls/comments/{_number(comment)}")


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except Declined as refusal:
        if refusal.status != 404:
            raise


def _number(remark: str) -> int:
    return int(remark.partition("-")[2])


def _is_bot(user: Json) -> bool:
    return bool(user) and (user.get("type") == "Bot" or user["login"].endswith("[bot]"))


def _spot(comment: Json) -> Spot:
    """A range may begin on one side and end on the other. Its last line then stands for it."""
    line, side = comment.get("original_line"), comment.get("side")
    if not line or comment.get("subject_type") == "file":
        return Spot(comment["path"])
    start = (comment.get("start_side") == side and comment.get("original_start_line")) or line
    signs = (" ", "-" if side == "LEFT" else "+")
    shown = [row[1:] for row in comment["diff_hunk"].split("\n") if row.startswith(signs)]
    code = "\n".join(row.removesuffix("\r") for row in shown[start - line - 1 :])
    return Spot(comment["path"], Side.OLD if side == "LEFT" else Side.NEW, start, line, code)


def _place(spot: Spot) -> dict[str, object]:
    side = "LEFT" if spot.side is Side.OLD else "RIGHT"
    start = {} if spot.start_line in (None, spot.line) else {"start_line": spot.start_line, "start_side": side}
    return {"path": spot.path, "line": spot.line, "side": side, **start}
