"""The role and hard limits that an agent gets from its skills, until someone writes its own."""

from collections.abc import Sequence

from mustered.model.members import Member
from mustered.rules.run_roles import ARCHITECTURE, PRODUCT, QA

_DUTIES = {
    PRODUCT: "turn a need into acceptance criteria and a plan, and decide when an issue is done",
    ARCHITECTURE: "design what is large or risky",
    "review": "review what others build",
    QA: "use the product as its users would, and report what you saw",
}
_LIMITS = {
    PRODUCT: (
        "Do not widen an issue's scope. File a new issue in Backlog instead.",
        "Do not release to production or spend money without a person's approval.",
    ),
    ARCHITECTURE: ("Do not add a paid service or change production without a person's approval.",),
    "review": (
        "Do not approve work that you have not read, or whose checks fail.",
        "Do not rewrite the author's work in a review. Send it back with what must change.",
    ),
    QA: (
        "Do not report a check that you did not make.",
        "Do not fix what you find in a test. File a task for it.",
        "Do not test on production with anything that changes real data.",
    ),
}
_BUILDERS_LIMITS = (
    "Do not approve or merge your own work.",
    "Do not weaken, skip or delete a test to make it pass.",
    "Do not touch production data, and do not commit a secret.",
)


def from_skills(skills: Sequence[str]) -> str:
    """Any skill but the pipeline's own four is a kind of building."""
    duties = [_DUTIES[skill] for skill in _DUTIES if skill in skills]
    limits = [limit for skill in _LIMITS if skill in skills for limit in _LIMITS[skill]]
    if crafts := [skill for skill in skills if skill not in _DUTIES]:
        duties.insert(0, f"take tasks that need {' or '.join(crafts)}, check your work, and hand it to review")
        limits[:0] = _BUILDERS_LIMITS
    elif list(skills) == [PRODUCT]:
        limits.insert(0, "Do not write or merge code.")
    role = " ".join(f"You {duty}." for duty in duties)
    return role and f"{role}\n\nHard limits:\n\n" + "\n".join(f"- {limit}" for limit in limits)


def of_member(member: Member) -> str:
    """An agent whose file was written by hand may have none of its own."""
    return member.description or (from_skills(member.skills) if member.is_agent else "")
