"""Reviews and line comments in the board's own words."""

from mustered.model.names import one_line
from mustered.model.reviews import Remark, Verdict, where

_ASKED = {Verdict.APPROVED: "approve", Verdict.CHANGES_REQUESTED: "request changes to", Verdict.COMMENTED: "review"}


def did(remark: Remark, *, imperative: bool = False) -> str:
    """As “commented on app.py:12”, or “comment on app.py:12” for a commit's subject."""
    pull = f"pull request #{remark.pull}" if remark.pull else "the pull request"
    if remark.verdict:
        return f"{_ASKED[remark.verdict] if imperative else remark.verdict.did} {pull}"
    if spot := remark.spot:
        place = one_line(where(spot.path, spot.side, spot.start_line, spot.line))
        return f"{'comment' if imperative else 'commented'} on {place}"
    forms = {None: ("replied in", "reply in"), True: ("resolved", "resolve"), False: ("reopened", "reopen")}
    return f"{forms[remark.resolved][imperative]} a thread of {pull}"
