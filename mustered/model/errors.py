"""Every failure that Mustered explains to its user. The doors turn these into exit codes and statuses."""

from collections.abc import Iterable
from typing import Any


class MusteredError(Exception):
    code = "failed"

    def __init__(self, message: str, hint: str | None = None, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = details

    def to_json(self) -> dict[str, dict[str, Any]]:
        return {"error": {"code": self.code, "message": self.message, "hint": self.hint, **self.details}}


class Invalid(MusteredError):
    """The input is malformed, or past a limit."""

    code = "invalid"


class NotFound(MusteredError):
    code = "not_found"


class Ambiguous(MusteredError):
    code = "ambiguous"


class Refused(MusteredError):
    """The input is well formed, but a rule of the board forbids it."""

    code = "refused"


class Unconfirmed(Refused):
    """The same call goes through with `yes`."""

    code = "unconfirmed"


class UnseenWords(Refused):
    """Something was written that the agent has not seen. The message holds it, and the next try goes through."""

    code = "unseen"


class Rewritten(Refused):
    """History that was shared has been rewritten, and a person has to say what sync is to do."""

    code = "rewritten"


class Unreachable(MusteredError):
    code = "unreachable"


class Unauthenticated(MusteredError):
    code = "unauthenticated"


class Forbidden(MusteredError):
    code = "forbidden"


class Busy(MusteredError):
    """Someone else's git work is in the way; the same call can succeed later."""

    code = "busy"


class Conflict(MusteredError):
    """Someone else changed the same thing."""

    code = "conflict"


class UncommittedEdit(Conflict):
    def __init__(self, path: str, clash: str) -> None:
        super().__init__(
            f"{path} has an uncommitted change to {clash}", hint="commit or discard that change, then try again"
        )
        self.path = path


def suggest(typed: str, choices: Iterable[str]) -> str:
    """A hint that offers the nearest choice and lists them all."""
    from difflib import get_close_matches

    known = list(choices)
    if not known:
        return "there are none yet"
    listed = "choose from: " + ", ".join(known[:30]) + (", …" if len(known) > 30 else "")
    folded = {choice.casefold(): choice for choice in known}
    near = get_close_matches(typed.casefold()[:100], folded, n=1)
    return f"did you mean {folded[near[0]]}? Or {listed}" if near else listed
