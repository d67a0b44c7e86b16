import pytest

LINES = [f"line {n}\n" for n in range(1, 31)]


class Desk:
    """Bo's pull request on GitHub, which changes lines 2 and 3 of `app.py`, and its item."""

    def __init__(self, project, shop):
        self.ws, self.project, self.shop, self.ref = project.ws, project, shop, project.ws.new()
        shop.commit("develop", {"app.py": "".join(LINES)})
        self.commit = self.push("two\n", "three\n")
        self.pull = shop.open_pull(f"bo/{self.ref}", "develop")
        project.look()

    def push(self, *lines):
        return self.shop.commit(f"bo/{self.ref}", {"app.py": "".join([LINES[0], *lines, *LINES[3:]])}, "develop")

    def do(self, action, **arguments):
        return self.ws.do(action, ref=self.ref, **arguments)

    def comment(self, text, **place):
        place = place if "thread" in place else {"path": "app.py", "line": 2, "commit": self.commit} | place
        return self.do("comment_on_code", text=text, **place)["id"]

    def send(self, **waiting):
        """A pass of the chore, too soon for it to look at the repository unless time is let pass."""
        self.ws.wait(**waiting), self.ws.chore("code.repository_watch")

    def read(self):
        return self.do("list_review_threads")

    def here(self):
        return [[(c["author"], c["text"]) for c in thread["comments"]] for thread in self.read()["threads"]]

    def there(self):
        """The last line of each line comment on GitHub."""
        return [each["body"].split("\n")[-1] for each in self.pull.line_comments]


@pytest.fixture
def desk(on_github, shop):
    return Desk(on_github, shop)
