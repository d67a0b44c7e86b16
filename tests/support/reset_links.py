"""A task of dev's in review: a change of several files, which adds password resets to a small app."""

from tests.support.project import Project, code_repository

TOKENS, VIEWS, PAGE = "app/accounts/tokens.py", "app/accounts/views.py", "index.html"

_TOKENS = '''"""Tokens that are sent to people by mail."""

import secrets
from datetime import timedelta

from app.store import tokens


def issue(user, purpose):
    token = secrets.token_urlsafe(32)
    tokens.add(token, user.id, purpose)
    return token


def redeem(token, purpose):
    found = tokens.get(token)
    if found is None or found.purpose != purpose:
        return None
    return found.user
'''
_VIEWS = '''"""Signing up and signing in."""

from app import mail, pages
from app.accounts import tokens, users


def sign_up(form):
    user = users.create(form["email"], form["password"])
    mail.send(user.email, "confirm", token=tokens.issue(user, "confirm"))
    return pages.render("sent")
'''
_RESET_VIEW = """

def ask_for_reset(form):
    user = users.by_email(form["email"])
    if user is None:
        return pages.render("sent", error="No account has that address")
    mail.send(user.email, "reset", token=tokens.issue(user, "reset"))
    return pages.render("sent")
"""
_PAGE = """<!doctype html>
<title>Sign in</title>
<form method="post">
  <label>Email <input name="email" type="email"></label>
  <label>Password <input name="password" type="password"></label>
  <button>Sign in</button>
</form>
"""
BEFORE = {TOKENS: _TOKENS, VIEWS: _VIEWS, PAGE: _PAGE, "app/static/forms.css": "form {\n  display: grid;\n}\n"}
AFTER = {
    TOKENS: _TOKENS.replace("import tokens\n", 'import clock, tokens\n\nLIFE = {"reset": timedelta(days=1)}\n')
    .replace("user.id, purpose)", "user.id, purpose, issued=clock.now())")
    .replace(
        "    return found.user",
        "    if purpose in LIFE and clock.now() > found.issued + LIFE[purpose]:\n"
        "        return None\n    return found.user",
    ),
    VIEWS: _VIEWS + _RESET_VIEW,
    PAGE: _PAGE.replace("</form>", '  <a href="/reset">Click here</a>\n</form>'),
    "app/static/forms.css": "form {\n  display: grid;\n  gap: 12px;\n}\n",
    "app/mails/reset.txt": "Choose a new password here:\n\n{{ link }}\n",
    "tests/test_reset.py": 'def test_a_reset(app):\n    app.post("/reset", email="a@b.c")\n    assert app.mails\n',
}
CRITERIA = """People who forgot their password get a link by mail.

- [x] The sign-in form leads to it
- [ ] A link expires in an hour
- [ ] It tells nobody who has an account"""


def in_review(ws, folder):
    """Returns the project and the task."""
    project = Project(ws, *code_repository(folder, **BEFORE))
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    ref = project.task("Reset a password by mail", description=CRITERIA, parent=ws.new("Accounts and sign-in"))
    for path, text in AFTER.items():
        project.person.write(path, text)
    project.person.commit("Reset a password by mail")
    project.person.git("push", "-q", "origin", f"HEAD:refs/heads/task/{ref}")
    with project.run("dev", ref, prepare=False) as dev:
        dev.open_pull_request(body="A reset link is a token like the one that confirms an address.")
        ws.move(ref, "review", by="dev")
    return project, ref
