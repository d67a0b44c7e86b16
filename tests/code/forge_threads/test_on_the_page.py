from tests.support.github.world import Refusal
from tests.support.hosted import Hosted
from tests.support.pages import signed_in, words


def test_the_page_says_what_came_from_github_and_what_has_not_reached_it(desk, hub, shop):
    shop.comment(1, "bo", "From there", "app.py", 2), desk.project.look()
    hub.refusing = Refusal(503, "No server is available")
    ours = desk.comment("From here")
    desk.send()
    with Hosted(desk.ws) as server, signed_in(server) as browser:
        page = browser.get(f"/items/{desk.ref}/pulls/1").text
    assert "keeps trying. GitHub has trouble (No server is available)." in words(page)
    assert (page.count("<span>on GitHub</span>"), page.count("not on GitHub yet")) == (1, 1)
    assert (page.count('id="edit-'), f'id="edit-{ours}"' in page) == (1, True)
