"""The states in which the pages show their controls. Each changes the showcase, and returns the pages to look at."""

from dataclasses import replace

import httpx

from mustered.machines.browser import refused_addresses
from mustered.machines.network.address_rules import Place, Refusal
from mustered.model.connections import Pause
from mustered.model.runs import RunStatus
from mustered.store.session import DAEMON, Session
from mustered.store.state import approvals, runs
from mustered.store.state.records import CONNECTORS, PAUSES
from tests.support import routines, showcase, slack, telegram
from tests.support.clone import Clone, git
from tests.support.connector import SECRET
from tests.support.imports import imports
from tests.support.needs import end_badly, failed, for_review
from tests.support.project import Project


def everyday(stage):
    ws = stage.ws
    paths = showcase.paths(ws, showcase.fill(ws))
    ws.do("set_value", key="notes", value="One\nTwo"), ws.do("create_key", name="laptop")
    ws.do("update_member", handle="ana", add_emails=["ana@example.org"]), ws.do("create_signin_link")
    ws.do("add_provider", name="llm", kind="openai", url=f"{stage.service.url}/v1", key="sk-test-0123456789")
    ws.do("add_identity_provider", name="sso", client_id="id", client_secret="0123456789", issuer=stage.service.url)
    ws.do("add_connector", name="hosting", url=stage.connector, header="Authorization", secret=SECRET)
    ws.do("update_connector", name="hosting", enable=["dev"])
    ws.do("add_connector", name="docs", url=stage.oauth, oauth=True)
    ws.do("set_sandbox", add_folders=["/usr/share"])
    ws.do("add_member", handle="docs", agent=True), ws.do("add_member", handle="ops", agent=True)
    ws.do("create_milestone", title="Launch"), git(stage.folder, "init", "-q", "--bare", "remote.git")
    telegram.Phone(ws, stage.telegram)  # The form has no field for the address, and keeps that of the connected bot.
    with Session.open(ws.workspace, DAEMON) as session:
        hosting, secret = CONNECTORS.get(session.state, "hosting"), CONNECTORS.secret(session.state, "hosting")
        CONNECTORS.put(session.state, "hosting", replace(hosting, tools=hosting.tools[::2]), secret)
        run = runs.find(session.state, RunStatus.RUNNING)[0]
        for name in ("status", "deploy"):
            approvals.save(session.state, approvals.Approval(name, run.id, f"hosting__{name}", "{}", run.started))
        refused_addresses.offer(session, run, [Refusal(Place("localhost", 4000), False)])
    return [*paths, "/items/WEB-6", "/items/WEB-7", "/agents/docs"]


def member(stage):
    stage.ws.do("reset_signin", handle="bo")
    return ["/boards/WEB/guidelines", "/skills", "/routines", "/recurring"]


def connected(stage):
    ws, bot = stage.ws, telegram.Phone(stage.ws, stage.telegram)
    stage.github.repository("acme/shop"), stage.github.connect(ws)
    stage.github.manifest = {"setup_url": f"{stage.url}/settings/github"}
    ws.do("start_issue_sync", board="WEB", repository="acme/shop")
    stage.github.repository("acme/ops"), stage.github.install("beta")
    ws.do("connect_slack", bot_token=slack.BOT_TOKEN, app_token=slack.APP_TOKEN, url=stage.slack.url)
    ws.do("set_slack_channel", channel="C0123456789"), ws.do("create_metrics_token")
    bot.link("ana", 1), stage.telegram.blocked_by.add(1), ws.do("send_test_alert"), bot.deliver()
    ws.do("set_away", handle="ana", until="2999-01-01"), ws.do("add_operator", handle="bo")
    ws.do("create_routine_webhook", name="spend-digest"), ws.do("run_routine", name="spend-digest")
    ws.do("set_sandbox", engine="off"), routines.add(ws, "chase", goal=True), ws.do("create_board", key="OPS")
    return [
        *(f"/settings/{tab}" for tab in ("github", "slack", "alerts", "people", "sandbox", "boards")),
        "/routines/spend-digest",
        "/routines/chase",
        "/settings",
    ]


def waiting(stage):
    """Work that waits for a person."""
    ws = stage.ws
    imports(ws, "csv", "Title,Assignee\nWith,ana\nWithout,\n")
    held = ws.refs()[-2:]
    ws.drain()
    idle, stopped, queued = (ws.new(skill="db") for _ in range(3))
    ws.drain(), ws.do("start_run", ref=stopped), ws.do("cancel_run", id=ws.work("dev")["run"]["id"])
    ws.do("start_run", ref=queued), ws.do("pause", agent="qa")
    for path in ("guidelines/.template/WEB.md", "guidelines/WEB.md"):
        ws.replace(path, "From need to release", "An older heading")
    ws.commit()
    threads = [ws.do("send_message", text=text)["id"] for text in ("One", "Two")]
    ws.do("cancel_run", id=ws.do("get_thread", thread=threads[0])["turns"][0]["run"]), ws.chore("chat.replies")
    items = (f"/items/{ref}" for ref in (*held, idle, stopped))
    return [*items, f"/runs/{queued}", "/agents/qa", "/boards/WEB/guidelines", *(f"/chat/{each}" for each in threads)]


def deciding(stage):
    """A plan and a question with choices."""
    ws = stage.ws
    issue = ws.new("Planned", plan_first=True)
    first = ws.new("First", by="pm", parent=issue, skill="db")
    ws.new("Second", by="pm", parent=issue, skill="db", blocked_by=[first])
    asked = ws.do("ask", by="pm", ref=ws.new("Unclear"), question="Which?", choices=["This", "That"], recommended="1")
    return [f"/items/{issue}", f"/items/{asked['ref']}", "/inbox", "/home"]


def shipping(stage):
    ws = stage.ws
    project = Project(ws, Clone(stage.folder / "app.git"), Clone(stage.folder / "app"))
    first, second = ws.new("Released"), ws.new("Not released")
    for issue in (first, second):
        task = ws.new(parent=issue)
        project.push_by_hand(f"task/{task}", f"{task}.py", "pass\n", f"Build {task}")
        pull = ws.do("open_pull_request", ref=task)
        ws.do("merge_pull_request", ref=task, commit=pull["commit"]), ws.move(task, "done")
    project.push_by_hand("task/WEB-7", "form.py", "pass\n"), ws.do("fetch_repository", board="WEB")
    release = ws.do("open_release", ref=first)
    approval = f"/items/{release['approval']}/pulls/{release['number']}"
    return ["/items/WEB-7", f"/items/{second}", f"/items/{task}", approval, "/home"]


def without_consent(stage):
    stage.ws.do("set_sandbox", engine="off"), stage.ws.do("set_checks", board="WEB", checks=["true"])
    return ["/settings/repositories"]


def with_consent(stage):
    stage.ws.do("set_checks", board="WEB", unsandboxed=True)
    return ["/settings/repositories"]


def submodules(stage):
    """One is allowed, and one is not."""
    ws, person = stage.ws, Clone(stage.folder / "app")
    person.git("fetch", "-q"), person.git("switch", "-qC", "develop", "origin/develop")
    person.write(".gitmodules", f'[submodule "lib"]\npath = lib\nurl = {stage.folder}/app\n')
    (person.path / "lib").mkdir(), person.git("update-index", "--add", "--cacheinfo", f"160000,{person.head},lib")
    person.commit("Add a library"), person.git("push", "-q", "origin", "develop")
    ws.do("fetch_repository", board="WEB"), ws.do("allow_submodule", board="WEB", url="../other.git")
    return ["/settings/repositories"]


def merging(stage):
    """One pull request has failed its checks, and one waits in the queue."""
    ws = stage.ws
    project = Project(ws, Clone(stage.folder / "app.git"), Clone(stage.folder / "app"))
    ws.do("set_sandbox", engine="off"), ws.do("set_checks", board="WEB", checks=["test ! -e bad"], unsandboxed=True)
    pages = ["/merge-queue", "/home"]
    for path in ("bad", "good"):
        project.push_by_hand(f"task/{(task := ws.new(path))}", path, "")
        pull = ws.do("open_pull_request", ref=task)
        pages.append(f"/items/{task}/pulls/{pull['number']}")
        ws.do("check_pull_request", ref=task)
    ws.do("merge_pull_request", ref=task, commit=pull["commit"], queue_only=True)
    return pages


def at_home(stage):
    """Reviews, failures, a run in its quiet period and notices."""
    ws = stage.ws
    project = Project(ws, Clone(stage.folder / "app.git"), Clone(stage.folder / "app"))
    for_review(project, "Unread")
    ws.do("review_pull_request", ref=for_review(project, "Read"), approve=True)
    ws.drain(), failed(ws, "dev", "Out of steps"), ws.do("run_routine", name="spend-digest")
    end_badly(ws, ws.work("qa")["run"]["id"], "It crashed.")
    ws.do("update_settings", quiet_period=600)
    ref = ws.new(assignee="lead")
    ws.new(assignee="pm"), ws.do("pause", agent="pm")
    ws.say(ref, "@ana one", by="bo"), ws.say(ref, "@ana two", by="bo"), ws.tick()
    return ["/home", f"/home?n.proposal-{ws.do('list_proposals')['items'][0]['name']}=1"]


def people(stage):
    """One who is locked out, one who has used a reset link, and a deleted item."""
    ws, gone = stage.ws, stage.ws.new()
    ws.do("delete_item", ref=gone), ws.add("adm", role="admin")
    for handle in ("cy", "di", "ed"):
        ws.add(handle), stage.sign_in(handle)
    ws.do("send_message", by="ed", text="Between us"), ws.do("reset_signin", handle="di")
    link = ws.do("reset_signin", by="adm", handle="ed")["url"]
    assert httpx.post(f"{stage.url}/join/", data={"secret": link.partition("#")[2]}).is_redirect
    return ["/settings/people", f"/items/{gone}"]


def fallen_back(stage):
    ws, model = stage.ws, {"handle": "ops", "runtime": "builtin", "provider": "llm"}
    ws.do("connect_agent", **model, model="big"), ws.do("connect_agent", **model, model="small", fallback=1)
    with Session.open(ws.workspace, DAEMON) as session:
        PAUSES.put(session.state, "provider llm model big", Pause("llm is down", "2999-01-01T00:00:00.000Z"))
    return ["/agents/ops/fallbacks"]


def paused(stage):
    stage.ws.do("pause")
    return ["/home", "/agents", "/agents/dev"]


def synced(stage):
    stage.ws.do("set_remote", url=str(stage.folder / "remote.git")), stage.ws.do("sync", yes=True)
    stage.ws.new("Not pushed")
    return ["/settings"]


def rewritten(stage):
    synced(stage), stage.ws.do("sync")
    git(stage.folder / "remote.git", "update-ref", "refs/heads/main", "main~1")
    stage.ws.cli("sync", code=1)
    return ["/settings"]


def put_back(stage):
    """Someone has mended the remote, and the server has yet to look."""
    rewritten(stage), stage.ws.git("push", "-q", str(stage.folder / "remote.git"), "main")
    return ["/settings"]


def led_elsewhere(stage):
    stage.ws.replace("mustered.yml", "leader: ", "leader: other-"), stage.ws.commit()
    return ["/home"]


def untidy(stage):
    """A leader would have mended it by itself."""
    stage.ws.write("boards/WEB/idea.md", "# An idea\n"), led_elsewhere(stage)
    return ["/problems"]


def first_steps(stage):
    with Session.open(stage.ws.workspace, DAEMON) as session:
        session.state.execute("UPDATE runs SET started = NULL, status = 'held' WHERE item_id != ''")
    stage.ws.do("update_settings", quiet_period=600), stage.ws.new(skill="db")
    return ["/boards/WEB", "/home"]


VARIATIONS = (
    member,
    connected,
    waiting,
    deciding,
    at_home,
    shipping,
    without_consent,
    with_consent,
    merging,
    submodules,
    people,
    fallen_back,
    paused,
    synced,
    rewritten,
    put_back,
    led_elsewhere,
    untidy,
    first_steps,
)
SIGNED_IN = {member: "bo"}
