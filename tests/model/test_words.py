import ast
import itertools
import re

import pytest

from mustered.bundled import DATA
from mustered.model.words import counted, sentence

NOUNS = (
    "agents|branches|calls|changes|checks|columns|comments|commits|days|drafts|elements|fields|files|hours|issues|items"
    "|iterations|links|members|minutes|notices|problems|questions|records|rounds|routines|runs|seconds|secrets|steps"
    "|tasks|times|tokens"
)
PLURAL = re.compile(rf" (?:(?:new|more|older|open|other) )?(?:{NOUNS})\b(?! (?:in|into|on|it|as|the) )")
BY_HAND = re.compile(r"""(["'])s\1 ?(?:if|\*)|\? "s?" : "s?"|\[(?::1|0)\](?: \| upper }}{{|\.upper|\.toUpperCase)""")
NEVER_ONE = {
    "mustered/machines/browser/tab.py count",
    "mustered/runtimes/models/context_windows.py window",
    "mustered/store/state/clock_rewinds.py jump.total_seconds()",
    "mustered/files/cron.py gap",
    "mustered/files/cron.py step",
    "mustered/machines/file_operations.py count",
    "mustered/store/index/snapshot.py len(rivals)",
}
HOMES = {"mustered/model/words.py", "web/static/words.js", "mustered/tracker/items/adoption.py"}
"""The last makes a title of a file's name."""


def sources(*patterns):
    found = {str(path.relative_to(DATA)): path.read_text() for pattern in patterns for path in DATA.glob(pattern)}
    assert found
    return {path: text for path, text in found.items() if path not in HOMES}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((0, "task"), "0 tasks"),
        ((1, "task"), "1 task"),
        ((1.0, "second"), "1 second"),
        ((1.5, "second"), "1.5 seconds"),
        ((60_000_000, "token"), "60,000,000 tokens"),
        ((1, "commit is", "commits are"), "1 commit is"),
        ((2, "commit is", "commits are"), "2 commits are"),
    ],
)
def test_a_count_agrees_with_its_noun(arguments, words):
    assert counted(*arguments) == words


@pytest.mark.parametrize(
    "text",
    ["pm is paused", "boards/WEB/board.md, line 3", "a.md is empty", "the-bot failed", "iPhone", "main moved", ""],
)
def test_a_sentence_keeps_the_case_of_a_name(text):
    assert sentence(text) == text


def test_a_sentence_starts_our_own_words_with_a_capital():
    assert sentence("there is no member “pm”") == "There is no member “pm”"
    assert (sentence("it is paused"), sentence("it is paused", names={"it"})) == ("It is paused", "it is paused")


def test_no_message_puts_a_plural_after_a_number_that_may_be_one():
    found = set()
    for path, text in sources("mustered/**/*.py").items():
        if not re.search("}" + PLURAL.pattern, text):
            continue
        for parts in (node.values for node in ast.walk(ast.parse(text)) if isinstance(node, ast.JoinedStr)):
            for value, words in itertools.pairwise(parts):
                if isinstance(words, ast.Constant) and PLURAL.match(words.value):
                    number = ast.unparse(value.value)
                    found |= set() if re.search(r"[A-Z]{3}|\.(name|handle|agent)$", number) else {f"{path} {number}"}
    assert found - NEVER_ONE == set(), "use counted() from model/words.py"


def test_no_page_or_script_does_either():
    pattern = re.compile(r"(?:\}\}|%d|\{:,\}|\$\{(?!base)[^}]*\})" + PLURAL.pattern)
    texts = sources("web/**/*.html", "web/**/*.js")
    assert {path: found for path, text in texts.items() if (found := pattern.findall(text))} == {}


def test_no_plural_or_capital_is_made_by_hand():
    texts = sources("mustered/**/*.py", "web/**/*.html", "web/**/*.js")
    assert {path: found for path, text in texts.items() if (found := BY_HAND.search(text))} == {}
