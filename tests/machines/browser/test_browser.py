"""The browser's tools in real Chromium, and read_page, against sites on loopback."""

import base64
import re
from pathlib import Path

import pytest

from mustered.model.errors import Forbidden, Invalid, MusteredError, NotFound, Refused
from tests.support.clone import eventually
from tests.support.processes import browsers, servers
from tests.support.sandboxes import errand, needs_bubblewrap, on_path, only_loopback, site

SHOP = """<title>Shop</title><script>document.cookie ||= "visitor=1"</script><style>p { color: red }</style>
<form action="/thanks"><label>Name <input name="name"></label>
<label>Size <select name="size"><option>S</option><option>M</option></select></label><button>Buy</button></form>
<button onclick="confirm('Sure?') && missing()">Cancel</button> <a href="/help" target="_blank">Help</a>"""


@pytest.fixture
def sites(led, stack, monkeypatch):
    """One that an operator allowed, and one that it tries to reach in every way."""
    asked, private = only_loopback(monkeypatch), stack.enter_context(site({"/": "internal"}))
    leaky = f"""<img src="{private.url}/img"><iframe src="http://localhost:{private.server_port}"></iframe>
        <script>fetch("https://{private.place}"); new WebSocket("ws://{private.place}")</script>
        <a href="file://{led.path}/mustered.yml">Local</a>"""
    pages = {"/": SHOP, "/thanks": "Thank you", "/help": "How to buy", "/leaky": leaky, "/away": private.url}
    staging = stack.enter_context(site(pages | {"/file": f"file://{led.path}/mustered.yml", "/long": "word " * 5000}))
    led.do("allow_address", address=staging.url)
    yield staging, private
    assert (private.got, set(asked) - {"127.0.0.1", "localhost", "rebound.test"}) == ([], set())


def test_qa_clicks_through_a_site_and_reaches_nothing_else(installed, led, sites):
    def do(tool, **arguments):
        return led.do(f"browser_{tool}", by="qa", **arguments)

    (staging, private), others = sites, browsers()
    led.do("connect_agent", handle="qa", runtime="mcp")
    ref = led.new(skill="qa")
    led.work("qa")
    button = re.search(r'button "Buy" \[ref=(\w+)\]', do("open", url=staging.url)["text"])[1]
    assert do("click", target="Cancel")["notes"] == ["A dialog was accepted: Sure?", "Uncaught: missing is not defined"]
    do("type", target="Name", text="Zoë"), do("type", target="Size", text="M")
    assert ("Thank you" in do("click", target=button)["text"], "/thanks?name=Zo%C3%AB&size=M" in staging.got) == (
        True,
        True,
    )
    shot = do("screenshot", comment="It works", whole_page=True)
    assert led.get(ref)["comments"][0]["body"] == f"It works\n\n{shot['markdown']}"
    assert next(led.path.rglob("screenshot-*.png")).read_bytes() == base64.b64decode(shot["image"])
    with pytest.raises(NotFound, match="has no “Buy”"):
        do("click", target="Buy")
    do("open", url=staging.url, width=375)
    assert "How to buy" in do("click", target="Help")["text"]
    assert do("read", start=do("open", url=f"{staging.url}/long")["next"])["next"] is None

    for url in (private.url, f"{staging.url}/away", f"https://rebound.test:{private.server_port}"):
        with pytest.raises(Forbidden, match=f":{private.server_port} is a private address"):
            do("open", url=url)
    notes = " ".join(do("open", url=f"{staging.url}/leaky")["notes"])
    assert (f"{private.place} is a private" in notes, "Acme" in do("click", target="Local")["text"]) == (True, False)
    with pytest.raises(Invalid):
        do("open", url=f"file://{led.path}/mustered.yml")
    with pytest.raises(MusteredError, match="UNSAFE_REDIRECT"):
        do("open", url=f"{staging.url}/file")
    led.do("forbid_address", address=staging.url)
    with pytest.raises(Forbidden):
        do("open", url=staging.url)

    own = set(browsers()) - set(others)  # Ids wrap round, so the lowest need not be the first.
    scratch = Path(next(process for process in own if process.parent() not in own).environ()["TMPDIR"])
    led.do("end_run", by="qa"), led.chore("machines.browser.tabs")
    eventually(lambda: set(browsers()) <= set(others))
    assert not scratch.exists()


@needs_bubblewrap
def test_the_browser_opens_the_app_that_its_run_started_and_no_port_of_the_machine(installed, led, sites):
    def do(tool, **arguments):
        return led.do(tool, by="dev", **arguments)

    (staging, private), port = sites, sites[0].server_port
    led.do("set_sandbox", network=True), errand(led)
    failed = do("start_app", command="echo no such script; exit 3", port=port)
    assert (failed["status"], failed["output"]) == (3, "no such script\n")
    serve = f"python3 -m http.server --bind 127.0.0.1 {port}"
    assert f"http://localhost:{port}" in do("start_app", command=serve, port=port)["note"]
    do("run_command", command="echo From the sandbox > index.html")
    assert ("From the sandbox" in do("browser_open", url=f"http://localhost:{port}")["text"], staging.got) == (True, [])
    eventually(lambda: '"GET / HTTP/1.1" 200' in do("start_app", command=serve, port=port)["output"])
    with pytest.raises(Forbidden, match="private address"):
        do("browser_open", url=private.url)
    with pytest.raises(Invalid, match="“80” is not a port in the sandbox"):
        do("start_app", command=serve, port=80)
    assert servers(port)
    do("end_run")
    eventually(lambda: not servers(port))


def test_the_doctor_says_how_to_mend_a_chromium_that_does_not_start(led, tmp_path, monkeypatch):
    on_path(monkeypatch, tmp_path / "bin/chromium", "echo no libnss3.so >&2; exit 127")
    assert re.search(r"does not start \(no libnss3.so\).*playwright install --with-deps", led.cli("doctor").stdout)


def test_the_doctor_starts_chromium_and_names_the_fix_where_user_namespaces_are_restricted(led, tmp_path, monkeypatch):
    said = "[1:1:FATAL:zygote_host_impl_linux.cc:128] No usable sandbox! If you are running on Ubuntu 23.10+"
    on_path(monkeypatch, file := tmp_path / "bin/chromium", f'[ "$1" = --version ] || {{ echo "{said}" >&2; exit 5; }}')
    (finding,) = (each for each in led.do("doctor")["items"] if each["topic"] == "browser")
    assert "user namespaces" in finding["text"]
    assert f"profile mustered-chromium {file} flags=(unconfined) {{ userns, }}" in finding["fix"]


def test_the_doctor_passes_a_chromium_that_shows_a_page(installed, led):
    assert [each["level"] for each in led.do("doctor")["items"] if each["topic"] == "browser"] == ["ok"]


def test_only_agents_that_check_work_pay_for_a_browser(installed, led):
    for agent in ("dev", "qa", "pm"):
        led.do("connect_agent", handle=agent, runtime="mcp"), led.new(assignee=agent), led.work(agent)
    assert ["browser_open" in led.do("list_run_tools", by=a)["tools"] for a in ("dev", "qa", "pm")] == [0, 1, 1]
    with pytest.raises(Refused, match="does not have the browser"):
        led.do("browser_read", by="dev")


def test_an_errand_reads_a_page_as_text_under_the_same_rules(led, sites):
    def read(url):
        return led.do("read_page", by="dev", url=url)

    staging, private = sites
    errand(led, sandboxed=False)
    assert read(staging.url)["text"] == f"Shop\nName\nSize\nS\nM\nBuy\nCancel\nHelp <{staging.url}/help>"
    assert read(f"{staging.url}/gone")["notes"] == ["The server answered 404."]
    for url in (private.url, f"{staging.url}/away", f"https://rebound.test:{private.server_port}"):
        with pytest.raises(Forbidden, match="private address"):
            read(url)
    with pytest.raises(MusteredError, match="cannot be read"):
        read(f"{staging.url}/file")
