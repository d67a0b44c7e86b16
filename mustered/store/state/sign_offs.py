"""People's verdicts on pull requests. Only an approval here lets a merge through, and no commit can write one."""

import sqlite3
from dataclasses import replace

from mustered.model.review_gates import SignOff
from mustered.store.state.records import Table

SIGN_OFFS = Table("sign-off", SignOff)
"""By `SignOff.key`, until the pull request has merged or its item is closed."""


def of_pull(db: sqlite3.Connection, pull_key: str) -> list[SignOff]:
    return SIGN_OFFS.under(db, f"{pull_key} ")


def lapse(db: sqlite3.Connection, sign_off: SignOff) -> None:
    """It lets nothing through any more, but the request for changes that it ended stays ended."""
    if sign_off.approves and not sign_off.has_lapsed:
        SIGN_OFFS.put(db, sign_off.key, replace(sign_off, has_lapsed=True))
