"""The arguments `at` and `propose`. Their code is loaded only when one is given."""

from typing import Annotated

from mustered.registry.action import Call, Doc, Json, Mode


def _in_the_past(call: Call, when: str) -> Json:
    from mustered.tracker import past

    return past.perform(call, when)


def _on_a_branch(call: Call, _: bool) -> Json:
    from mustered.tracker import proposal_branches

    return proposal_branches.propose(call)


AT = Mode("at", Annotated[str | None, Doc("As it was at this date or commit.", tool=False)], None, _in_the_past)
PROPOSE = Mode(
    "propose",
    Annotated[bool, Doc("Put the change on a branch, for a person to accept.", in_tool="")],
    False,
    _on_a_branch,
)
