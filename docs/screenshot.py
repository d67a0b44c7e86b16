"""Makes the README's pictures. Run it from the top folder: .venv/bin/python -m docs.screenshot"""

from pathlib import Path

from tests.support.home import furnish, leave_users_home

with leave_users_home() as folder:
    from tests.support import reset_links, showcase
    from tests.support.browser import chromium
    from tests.support.clone import Clone
    from tests.support.previews import allow_previews
    from tests.support.reset_links import TOKENS, VIEWS
    from tests.support.served import Served

    def workspace(name):
        ws = Clone.init(furnish(folder) / name / "ws")
        ws.do("update_settings", quiet_period=0)
        ws.do("update_board", board="WEB", name="Web app")
        ws.tick()
        return ws

    def board(page):
        showcase.fill(ws := workspace("board"))
        with Served(ws) as server:
            page.goto(server.signin)
            page.screenshot(path=Path(__file__).with_name("board.png"))

    def review(page):
        ws = workspace("review")
        project, ref = reset_links.in_review(ws, ws.path.parent)
        ws.do("set_sandbox", engine="off"), allow_previews(ws, unsandboxed=True, checks=["python3 -m compileall -q ."])
        ws.do("check_pull_request", ref=ref)
        asked = ws.do("comment_on_code", ref=ref, path=TOKENS, line=8, text="The task says an hour. Why a day?")
        with project.run("dev", ref, prepare=False) as dev:
            dev.comment_on_code(thread=asked["id"], text="That was the limit for confirming an address. I will fix it.")
        ws.do("comment_on_code", ref=ref, path=VIEWS, line=16, text="This tells who has an account.", draft=True)
        for path in ("app/mails/reset.txt", "app/static/forms.css"):
            ws.do("mark_viewed", ref=ref, path=path)
        with Served(ws) as server:
            page.set_viewport_size({"width": 1400, "height": 880})
            page.goto(server.signin), page.goto(f"{server.url}/items/{ref}/pulls/1")
            page.locator('.diff-number[data-side="new"][data-line="13"]').first.click()
            page.locator(".composer textarea").fill("Store a hash of the token, and not the token itself.")
            page.mouse.move(0, 0)
            page.screenshot(path=Path(__file__).with_name("review.png"))

    with chromium() as browser:
        for draw in (board, review):
            draw(browser.new_page(viewport={"width": 1400, "height": 700}))
