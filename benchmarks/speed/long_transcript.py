"""A live run's page at 1,000 and at 10,000 steps: opening it, taking in a new step, and scrolling through it all."""

import statistics

from benchmarks.speed import servers
from tests.support.browser import chromium
from tests.support.clone import Clone
from tests.support.transcripts import call, many, result, under_way, write

FEW, MANY = 1000, 10_000
_OPENINGS, _NEW_STEPS = 5, 40
_PIXELS_A_FRAME = 200
_PAINTED = """() => document.querySelector(".block:last-child .step")
    && new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""
_SHOWN = """name => {
    const last = document.getElementById('transcript').lastElementChild;
    return [last, last.previousElementSibling].some(block => block.textContent.includes(name));
}"""
_SCROLL = """async pixels => {
    const reader = document.getElementById('reader'), {bottom} = reader.getBoundingClientRect();
    const frames = [], blocks = [...document.getElementById('transcript').children];
    let blank = 0, lowest = 0, rows = 0, before = await new Promise(requestAnimationFrame);
    while (reader.scrollHeight - reader.scrollTop - reader.clientHeight > 1) {
        reader.scrollTop += pixels;
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - before), before = now;
        while (blocks[lowest + 1]?.getBoundingClientRect().top < bottom) lowest++;
        blank += !blocks[lowest].firstChild;
        if (frames.length % 50 === 0) rows = Math.max(rows, document.getElementsByClassName('step').length);
    }
    return {frames, blank, rows};
}"""


def measure(folder):
    ws, opening, refresh = Clone.init(folder), {}, {}
    run = under_way(ws)["id"]
    with servers.mustered(folder) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        page.goto(server.signin)
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        for count, more in ((FEW, FEW), (MANY, MANY - FEW)):
            page.goto("about:blank")
            write(ws.workspace, run, *many(more))
            opening[count] = statistics.median(_open(page, f"{server.url}/runs/{run}") for _ in range(_OPENINGS))
            refresh[count] = _new_steps(page, tools, server, lambda *entries: write(ws.workspace, run, *entries), count)
        page.get_by_label("Go to the first step").click()
        page.wait_for_selector("#step-1")
        before = _page_ms(tools)
        scrolled = page.evaluate(_SCROLL, _PIXELS_A_FRAME)
        busy = _page_ms(tools) - before

    def compared(work, few, many, unit):
        found = f"{many:.0f} {unit}: {many / few:.2f} times its cost at {FEW:,}"
        return f"a transcript of {MANY:,} steps: {work}", "", found, "1.5 times", many / few <= 1.5

    yield compared("opening it", opening[FEW], opening[MANY], "ms")
    costs = (("the server's time", "ms"), ("the browser's time", "ms"), ("what is sent", "kB"))
    for (work, unit), few, lots in zip(costs, refresh[FEW], refresh[MANY], strict=True):
        yield compared(f"{work} for a new one", few, lots, unit)
    frames, slow = len(scrolled["frames"]), statistics.quantiles(scrolled["frames"], n=20)[-1]
    found = (
        f"95% of {frames:,} frames within {slow:.0f} ms, {busy / frames:.1f} ms of work each, "
        f"{scrolled['blank']} with rows missing, "
        f"at most {scrolled['rows']} rows in the page"
    )
    is_met = slow < 20 and scrolled["blank"] <= frames / 100
    yield f"a transcript of {MANY:,} steps: scrolling from first to last", "", found, "20 ms, 1% missing", is_met


def _open(page, url):
    page.goto("about:blank"), page.goto(url)
    return page.wait_for_function(_PAINTED).json_value()


def _page_ms(tools):
    """The processor time of the page's thread so far."""
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")


def _new_steps(page, tools, server, add, count):
    """For each: the processor time of the server and of the page's thread, and the kilobytes sent."""

    def used():
        sent = page.evaluate(
            "performance.getEntriesByType('resource').reduce((n, each) => n + each.decodedBodySize, 0)"
        )
        return 1000 * server.cpu_seconds(), _page_ms(tools), sent / 1000

    page.evaluate("performance.setResourceTimingBufferSize(10_000)")
    before = used()
    for n in range(_NEW_STEPS):
        add(call("Read", file_path=(name := f"new-{count}-{n}.py")), result("Text"))
        page.wait_for_function(_SHOWN, arg=name, polling=50)
    return [(now - then) / _NEW_STEPS for then, now in zip(before, used(), strict=True)]
