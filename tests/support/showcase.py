"""A workspace with something on every page."""

from tests.support import chat, routines, transcripts
from tests.support.browser import PIXEL
from tests.support.project import Project, code_repository


def fill(ws):
    ws.add("bo", "design", name="Bo Chen")
    ws.wait(days=-9)
    ws.move(ws.new("Set up continuous deployment", skill="backend", labels=["infra"]), "done")
    ws.new("Usage-based billing", status="backlog", labels=["billing"])
    ws.new("Import projects from a CSV file", status="backlog", priority="low")
    ws.wait(days=9)
    story = "People sign up with an email address.\n\n- [x] Passwords are hashed\n- [ ] A reset link expires in an hour"
    issue = ws.new("Accounts and sign-in", description=story, priority="high", labels=["accounts"])
    table = ws.new("Users table", by="pm", parent=issue, skill="db")
    api = ws.new("Sign-up and sign-in API", by="pm", parent=issue, skill="backend", blocked_by=[table])
    form = ws.new("Sign-in form", by="pm", parent=issue, skill="design", blocked_by=[table])
    ws.new("Test the whole flow", by="pm", parent=issue, skill="qa", blocked_by=[api, form])
    ws.move(issue, "in-progress"), ws.move(table, "done"), ws.move(form, "in-progress")
    ws.say(issue, f"The plan is four tasks, starting with {table}. @ana, is **email** enough for now?", by="pm")
    fix = ws.new("Avatars are blurry on phones", skill="frontend", priority="urgent", labels=["bug"])
    ws.move(fix, "review", by="dev")
    ws.new("Write the privacy policy", skill="legal")
    ws.do("ask", by="pm", ref=ws.new("Send a welcome email"), question="Which mail service should we use?")
    ws.do("set_value", key="staging_url", value="https://staging.example.com")
    ws.do("set_guidelines", by="lead", scope="organization", text="Write the test first.", propose=True)
    for agent in ("pm", "lead", "dev", "qa"):
        ws.do("connect_agent", handle=agent, runtime="mcp")
    ws.work("dev")
    return issue


def _code(ws):
    project = Project(ws, *code_repository(ws.path.parent))
    ws.do("set_repository", board="WEB", url=str(project.origin.path), development="develop")
    project.push_by_hand("task/WEB-6", "signup.py", "def sign_up(email):\n    return email.lower()\n", "Add sign-up")
    ws.do("open_pull_request", ref="WEB-6", body="It stores the address in lower case.")
    _review(ws)
    ws.do("create_worker_key", name="builder")
    ws.do("allow_address", address="localhost:3000")
    return ["/items/WEB-6/pulls/1", *(f"/settings/{tab}" for tab in ("repositories", "github", "sandbox", "workers"))]


def _review(ws):
    """A review, an open thread, a resolved one and a draft."""
    comments = [{"path": "signup.py", "line": n, "text": text} for n, text in ((1, "Good name."), (2, "Strip it too?"))]
    ws.do("review_pull_request", ref="WEB-6", text="One question.", comments=comments)
    ws.do("resolve_thread", ref="WEB-6", thread=ws.do("list_review_threads", ref="WEB-6")["threads"][0]["id"])
    ws.do("comment_on_code", ref="WEB-6", path="signup.py", text="This needs a test.", draft=True)


def _automation(ws):
    ws.do("create_recurring", title="Stand-up notes for {weekday}", schedule="weekdays at 9am", skip_while_open=True)
    ws.do("set_away", handle="bo", until="2999-01-01", delegate="ana")
    thread = ws.do("send_message", text="What is blocked?")["id"]
    chat.answer(ws, "Only **WEB-8**, which waits for the API and the form.")
    pages = [
        "/recurring",
        "/chat",
        f"/chat/{thread}",
        "/skills",
        "/skills/review",
        "/settings/slack",
        "/settings/alerts",
    ]
    return [*pages, *routines.showcase(ws)]


def _planning(ws, issue):
    ws.do("create_milestone", title="Public beta", due="2999-01-01")
    ws.update(issue, milestone="public-beta"), ws.do("update_column", column="in-progress", wip_limit=3)
    return [
        *(f"/boards/WEB/{tab}" for tab in ("milestones", "insights", "report")),
        "/settings/import",
        "/settings/export",
    ]


def paths(ws, issue):
    """Those of code, automation and planning are filled here."""
    run, proposal = ws.runs("running")[0]["id"], ws.do("list_proposals")["items"][0]["name"]
    transcripts.write(ws.workspace, run, *transcripts.story(PIXEL))
    return [
        *("/boards/WEB", "/boards/WEB?view=list", "/boards/WEB/values", "/boards/WEB/guidelines", f"/items/{issue}"),
        *("/home", "/inbox", "/timeline", "/search?q=sign", "/problems", "/proposals", f"/proposals/{proposal}"),
        *(f"/agents{tab}" for tab in ("", "/dev", "/dev/connectors", "/dev/activity", "/dev/profile")),
        f"/runs/{run}",
        *(f"/settings{tab}" for tab in ("", "/people", "/boards", "/providers", "/connectors", "/limits")),
        *("/settings/signin", "/settings/profile"),
        *_code(ws),
        *_automation(ws),
        *_planning(ws, issue),
    ]
