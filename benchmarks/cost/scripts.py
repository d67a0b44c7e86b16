"""What the model does in each run. A run is a generator, and each yield is one turn's tool calls.

Both versions do the same work, and `Team010` holds all that differs. Calls share a turn unless one needs another's
result. Nothing is fetched that the conversation already holds."""

import re

from benchmarks.cost import application
from tests.support.services import call

FEATURE = ("Search the reading list", "The list is getting long. I would like to find a book without scrolling.")
FIX = ("A book that does not exist gives a 500", "`/api/books/99` crashes. It should say that there is no such book.")
ANSWER = "Titles and authors"

_CRITERIA = """

- [ ] Typing words in a search box shows only the books whose title or author holds them, in any case.
- [ ] An empty search shows every book, and one with no match says so.
- [ ] The API can search in the same way."""
_FIX_CRITERIA = "\n\n- [ ] `/api/books/99` answers 404, and says that there is no such book.\n- [ ] A test shows it."
_TASKS = {
    "backend": ("Search books in the API", "- [ ] `/api/books?q=` matches titles and authors, in any case."),
    "frontend": ("Add a search box", "- [ ] The page has a labelled search box, and says when nothing matches."),
    "qa": ("Test the search", "- [ ] Each of the issue's criteria is checked on staging."),
}
_BUILT_API = "`shelf.books(words)` matches titles and authors, and `/api/books?q=jane` gives 3 books. The 4 tests pass."
_BUILT_BOX = "The page at `/` has a search box, and says when no book matches. The 5 tests pass."
_ESCAPED = "The words are now escaped in the box's value, with a test for that. The 6 tests pass."
_FIXED = "`/api/books/99` now answers 404. Its new test failed before the change, and all 7 pass after it."
_FAULT = "pages.py: the words go into the box's value unescaped, so a link can put markup on the page. Escape them."
_APPROVED = "I read the whole change against the criteria. The tests pass, and would fail without it."
_TESTED = (
    "On staging, AUSTEN finds 2 books, zebra says that none matches, an empty search shows all, and the API agrees."
)


class Team:
    """As the briefings, guidelines and tools of this checkout ask."""

    def __init__(self, sites):
        self.sites = sites
        self.issue = self.fix = self.fixed_in = None
        self.tasks = {}

    def feature(self):
        """Each run's agent, and its script."""
        return [
            ("pm", self.ask),
            ("pm", self.plan),
            ("dev", self.build_api),
            ("lead", self.review),
            ("dev", self.build_box),
            ("lead", lambda chat: self.review(chat, _FAULT)),
            ("dev", self.rework),
            ("lead", self.review),
            ("qa", self.test),
            ("pm", self.release_feature),
            ("pm", lambda chat: self.close(chat, self.issue, "/?q=austen", "Persuasion")),
        ]

    def small_fix(self):
        return [("pm", self.triage), ("dev", self.build_fix), ("lead", self.review)]

    # PM

    def ask(self, _chat):
        yield [call("search", query="search")]
        yield [self.question("Should the search match authors too?", ["Titles only", ANSWER]), call("end_run")]

    def question(self, text, choices):
        return call("ask", ref=self.issue, question=text, choices=choices, recommended=choices[-1])

    def plan(self, chat):
        assert ANSWER in chat.text
        if not chat.has_called("search"):
            yield [call("search", query="search")]
        calls = [call("update_item", ref=self.issue, description=FEATURE[1] + _CRITERIA, status="In progress")]
        for skill, (title, criteria) in _TASKS.items():
            waits = {"blocked_by": list(self.tasks.values())} if self.tasks else {}
            yield [
                *calls,
                call("create_task", parent=self.issue, title=title, description=criteria, skill=skill, **waits),
            ]
            calls, self.tasks[skill] = [], chat.field("ref")
        yield [call("end_run")]

    def triage(self, _chat):
        yield [call("search", query="500")]
        fields = {"skill": "backend", "assignee": "none", "add_labels": ["small-fix"]}
        yield [call("update_item", ref=self.fix, description=FIX[1] + _FIX_CRITERIA, **fields), call("end_run")]

    def release_feature(self, chat):
        evidence = dict(zip(self.tasks.values(), (_BUILT_API, _ESCAPED, _TESTED), strict=True))
        return self.release(chat, self.issue, FEATURE[1] + _CRITERIA, evidence)

    def release(self, chat, issue, description, evidence):
        if unread := self.unread(chat, evidence):
            yield unread
        ticked = call("update_item", ref=issue, description=description.replace("[ ]", "[x]"))
        yield [ticked, call("open_release", notes="Every criterion is met, reviewed and tested.")]
        yield [call("end_run")]

    def close(self, chat, issue, path, expected):
        yield [call("browser_open", url=self.sites.deployed("main") + path)]
        assert expected in chat.result
        yield from self.conclude(issue, "It is released, and works in production.")

    def unread(self, chat, comments):
        return [call("get_item", ref=ref) for ref, comment in comments.items() if comment not in chat.text]

    def conclude(self, _ref, summary):
        yield [call("finish_task", summary=summary)]

    # Dev

    def build_api(self, chat):
        yield from self.begin(chat, self.tasks["backend"], application.SEARCH)
        yield from self.change(chat, application.SEARCH)
        yield from self.hand_over(self.tasks["backend"], _BUILT_API)

    def build_box(self, chat):
        blocker = self.unread(chat, {self.tasks["backend"]: _BUILT_API})
        yield from self.begin(chat, self.tasks["frontend"], application.SEARCH_BOX, blocker)
        yield from self.change(chat, application.SEARCH_BOX)
        yield from self.hand_over(self.tasks["frontend"], _BUILT_BOX)

    def rework(self, chat):
        assert _FAULT in chat.text
        if unread := self.reads(chat, application.ESCAPING):
            yield unread
        yield from self.change(chat, application.ESCAPING)
        yield from self.hand_over(self.tasks["frontend"], _ESCAPED, is_new=False)

    def build_fix(self, chat):
        ref = self.fixed_in = chat.ref
        yield from self.begin(chat, ref, application.MISSING_BOOK_TEST + application.MISSING_BOOK)
        yield from self.change(chat, application.MISSING_BOOK_TEST, "FAILED")
        yield from self.change(chat, application.MISSING_BOOK)
        yield from self.hand_over(ref, _FIXED)

    def begin(self, chat, ref, edits, also=()):
        yield [call("update_item", ref=ref, status="In progress"), *also, call("list_files")]
        yield self.reads(chat, edits)

    def reads(self, chat, edits):
        paths = dict.fromkeys(path for path, _, _ in edits)
        return [call("read_file", path=path) for path in paths if not chat.has_called("read_file", path=path)]

    def change(self, chat, edits, outcome="OK"):
        yield [call("edit_file", path=path, old=old, new=new) for path, old, new in edits]
        yield [call("run_command", command=application.CHECK)]
        assert re.search(rf"Ran \d+ tests.*{outcome}", chat.result, re.DOTALL)

    def hand_over(self, ref, summary, *, is_new=True):
        return self.conclude(ref, summary)

    # Lead

    def review(self, chat, fault=None):
        yield [call("get_pull_request")]
        assert "passed" in chat.result
        verdict = {"approve": False} if fault else {"approve": True, "commit": chat.field("commit")}
        yield [call("finish_review", summary=fault or _APPROVED, **verdict)]

    # QA

    def test(self, chat):
        ref, staging = self.tasks["qa"], self.sites.deployed("develop")
        yield [call("update_item", ref=ref, status="In progress"), call("browser_open", url=staging)]
        for words, expected in (("AUSTEN", "Persuasion"), ("zebra", "No book matches"), (" ", "Middlemarch")):
            yield [call("browser_type", target="Search", text=words, submit=True)]
            assert expected in chat.result
        yield [
            call("browser_screenshot", comment="The search box."),
            call("browser_open", url=f"{staging}/api/books?q=wells"),
        ]
        assert "Time Machine" in chat.result
        yield from self.conclude(ref, _TESTED)


class Team010(Team):
    """As those of 0.1.0 ask."""

    def small_fix(self):
        """Where a board has a release step, the issue stays with PM and gets one task."""
        return [
            ("pm", self.triage),
            ("dev", self.build_fix),
            ("lead", self.review),
            ("pm", lambda chat: self.release(chat, self.fix, FIX[1] + _FIX_CRITERIA, {self.fixed_in: _FIXED})),
            ("pm", lambda chat: self.close(chat, self.fix, "/api/books/99", "no such book")),
        ]

    def question(self, text, choices):
        return call("ask", ref=self.issue, question=f"{text} {' or '.join(choices)}? I recommend the latter.")

    def triage(self, _chat):
        yield [call("search", query="500")]
        yield [
            call("update_item", ref=self.fix, description=FIX[1] + _FIX_CRITERIA, status="In progress"),
            call(
                "create_task", parent=self.fix, title="Answer 404", description=_FIX_CRITERIA.strip(), skill="backend"
            ),
            call("end_run"),
        ]

    def conclude(self, ref, summary, status="Done"):
        yield [call("comment", ref=ref, body=summary), call("update_item", ref=ref, status=status)]

    def hand_over(self, ref, summary, *, is_new=True):
        yield [call("commit_changes", message=summary.partition(".")[0])]
        yield [call("push_branch")]
        if is_new:
            yield [call("open_pull_request", body=summary)]
        yield from self.conclude(ref, summary, "Review")

    def review(self, chat, fault=None):
        """It runs no checks of its own, so the reviewer does."""
        yield [call("run_command", command=application.CHECK), call("get_pull_request")]
        if fault:
            yield from self.conclude(chat.ref, fault, "In progress")
            return
        yield [call("comment", ref=chat.ref, body=_APPROVED), call("merge_pull_request", commit=chat.field("commit"))]
        yield [call("update_item", ref=chat.ref, status="Done")]
