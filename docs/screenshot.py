"""Makes the README's picture of the board. Run it from the top folder: .venv/bin/python -m docs.screenshot"""

from pathlib import Path

from tests.support.home import furnish, leave_users_home

with leave_users_home() as folder:
    from tests.support import showcase
    from tests.support.browser import chromium
    from tests.support.clone import Clone
    from tests.support.served import Served

    ws = Clone.init(furnish(folder) / "ws")
    ws.do("update_settings", quiet_period=0)
    ws.do("update_board", board="WEB", name="Web app")
    ws.tick()
    showcase.fill(ws)
    with Served(ws) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 700})
        page.goto(server.signin)
        page.screenshot(path=Path(__file__).with_name("board.png"))
