"""Who may see one running preview. All of it is in memory, and ends with the preview.

A browser that is signed in to Mustered gets a pass there, and trades it for a cookie at the preview's own host.
Both stand for that sign-in, and are worth nothing once it has ended."""

import secrets
import threading
from datetime import datetime, timedelta

LIFETIME = timedelta(minutes=1)


class Passes:
    def __init__(self) -> None:
        self._unused: dict[str, tuple[str, datetime]] = {}
        self._sign_ins: dict[str, str] = {}
        """By the cookie that stands for each."""
        self._lock = threading.Lock()

    def issue(self, sign_in: str, now: datetime) -> str:
        with self._lock:
            self._unused = {secret: held for secret, held in self._unused.items() if now < held[1]}
            self._unused[secret := secrets.token_urlsafe(32)] = (sign_in, now + LIFETIME)
        return secret

    def redeem(self, secret: str, now: datetime) -> str | None:
        """The cookie. A pass works once."""
        with self._lock:
            sign_in, expires = self._unused.pop(secret, ("", now))
            if now >= expires:
                return None
            earlier = (cookie for cookie, held in self._sign_ins.items() if held == sign_in)
            self._sign_ins[cookie := next(earlier, secrets.token_urlsafe(32))] = sign_in
        return cookie

    def sign_in_of(self, cookie: str) -> str | None:
        return self._sign_ins.get(cookie)
