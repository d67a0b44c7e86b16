"""A stand-in for what the emulator lacks of GitHub, with real bare repositories behind it.

with github_service(tmp_path) as hub:
    shop = hub.repository("acme/shop")    # shop.path is the bare repository, and shop.url serves it over HTTP
    hub.connect(ws)                       # the App, installed on acme
    shop.add_check(commit, "tests", "failure", "2 failed")
    shop.review(1, "bo", "Rename this", state="CHANGES_REQUESTED")
    first = shop.comment(1, "bo", "Why?", path="app.py", line=1)     # then reply, edit, delete_comment or resolve
    shop.merge(1, by="ana")
"""

from tests.support.github.service import github_service

__all__ = ["github_service"]
