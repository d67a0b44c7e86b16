"""A home folder that holds none of the user's git config, keys or logins."""

import os
import ssl
import tempfile
from pathlib import Path

_GIT_CONFIG = (
    "[user]\nname = Ana Silva\nemail = ana@example.com\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
    "[maintenance]\nauto = false\n[receive]\nautogc = false\n"  # Each would start a git that has nothing to do.
)


def leave_users_home():
    """Moves this process to an empty home, which lasts as long as the result is kept.

    Call it before anything imports pygit2, which reads HOME once."""
    os.environ.setdefault("TEST_USERS_HOME", str(Path.home()))
    home = tempfile.TemporaryDirectory(prefix="mustered-home-")
    for name in list(os.environ):
        if name.startswith(("GIT_", "MUSTERED_", "XDG_")) or "proxy" in name.lower():
            del os.environ[name]
    # Every HTTP client would read all the certificates in a file. From a folder it reads those that it needs.
    os.environ.pop("SSL_CERT_FILE", None)
    os.environ.setdefault("SSL_CERT_DIR", ssl.get_default_verify_paths().openssl_capath)
    os.environ.update(HOME=home.name, GIT_CONFIG_NOSYSTEM="1", MUSTERED_SIGNIN_LINK="1")
    return home


def furnish(folder):
    """Makes it a home where git knows Ana."""
    Path(folder).mkdir(exist_ok=True)
    Path(folder, ".gitconfig").write_text(_GIT_CONFIG)
    return Path(folder)
