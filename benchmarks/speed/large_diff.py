"""How soon a browser shows a pull request of 300 files and 20,000 changed lines, and how it scrolls."""

import statistics
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.speed import servers
from tests.support import odd_change
from tests.support.browser import chromium
from tests.support.clone import Clone
from tests.support.project import code_repository

FILES, LINES = 300, 20_000
_ROUNDS = 5
_STRETCHES, _STRETCH_LINES, _APART = 3, 9, 25
_PAINTED = """() => document.querySelector('.diff-row')
    && new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""
_SCROLL = """async () => {
    let scroller = document.querySelector('.diff-files');
    while (getComputedStyle(scroller).overflowY !== 'auto') scroller = scroller.parentElement;
    const frames = [];
    for (let last = await new Promise(requestAnimationFrame); frames.length < 600; ) {
        scroller.scrollTop += 100;
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""
_JUMP = """async () => {
    const file = [...document.querySelectorAll('.diff-file')].at(-1), began = performance.now();
    file.scrollIntoView();
    await new Promise(done => file.addEventListener('diff-drawn', done));
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - began;
}"""


@dataclass(frozen=True)
class Round:
    usable: float
    jump: float
    frames: list[float]


def measure(folder):
    ws, page = _pull_request(folder)
    with chromium() as browser:
        rounds = [_round(browser, ws, page) for _ in range(_ROUNDS)]
    usable, jump = (sorted(getattr(each, name) for each in rounds) for name in ("usable", "jump"))
    frames = [frame for each in rounds for frame in each.frames]
    median, slow = statistics.median(usable), statistics.quantiles(frames, n=20)[-1]
    work, found = (
        f"a diff of {FILES} files and {LINES:,} lines",
        f"{median:.0f} ms ({usable[0]:.0f} to {usable[-1]:.0f})",
    )
    yield f"{work}, usable in the browser", "", found, "1 s", median <= 1000
    yield "its last file, after a jump there", "", f"{statistics.median(jump):.0f} ms", "", None
    found = f"95% of frames within {slow:.0f} ms, the slowest {max(frames):.0f} ms"
    yield "scrolling it at 100 pixels a frame", "", found, "34 ms", slow <= 34


def _round(browser, ws, path):
    """The server is new, and has drawn only the board that signing in leads to. The browser's cache is empty."""
    with servers.mustered(ws.path) as server:
        with browser.new_context() as context:
            context.request.get(server.signin)
            signed_in = context.storage_state()
        with browser.new_context(storage_state=signed_in, viewport={"width": 1400, "height": 800}) as context:
            page = context.new_page()
            page.goto(server.url + path, wait_until="commit")
            usable = page.wait_for_function(_PAINTED, timeout=120_000).json_value()
            frames = page.evaluate(_SCROLL)
            return Round(usable, page.evaluate(_JUMP), frames)


def _pull_request(folder):
    """The files are Mustered's own code and tests. Each has stretches that are reworded, and lines that are new."""
    random = Random(1)
    sources = sorted(file for top in ("mustered", "tests", "web") for file in Path(top).rglob("*.[pj][ys]"))
    texts = {str(file): file.read_text().splitlines() for file in sources}
    chosen = random.sample([path for path, lines in texts.items() if len(lines) >= _STRETCHES * _APART], FILES)
    origin, person = code_repository(folder)
    base = odd_change.commit(person, {path: _joined(texts[path]) for path in chosen})
    new_lines = -(-LINES // FILES) - 2 * _STRETCHES * _STRETCH_LINES
    odd_change.commit(person, {path: _joined(_edited(texts[path], new_lines, random)) for path in chosen})
    ws = Clone.init(folder / "ws")
    ref = ws.new("Reword everything")
    person.git("push", "-q", "origin", f"{base}:refs/heads/develop", f"HEAD:refs/heads/task/{ref}")
    ws.do("set_repository", board="WEB", url=str(origin.path), development="develop")
    ws.do("open_pull_request", ref=ref)
    files = ws.do("get_pull_request", ref=ref)["files"]
    assert len(files) == FILES and sum(file["added"] + file["removed"] for file in files) >= LINES
    ws.tick()
    return ws, f"/items/{ref}/pulls/1"


def _edited(lines, new_lines, random):
    edited = list(lines)
    for start in random.sample(range(0, len(lines) - _STRETCH_LINES, _APART), _STRETCHES):
        for n in range(start, start + _STRETCH_LINES):
            edited[n] = f"{lines[n].replace('e', 'ee', 1)}  # {n}"
    return [*edited, *(f"added_{n} = {n}" for n in range(new_lines))]


def _joined(lines):
    return "".join(f"{line}\n" for line in lines)
