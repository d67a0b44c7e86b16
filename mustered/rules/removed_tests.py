"""Which tests a change removes, switches off or empties. A test that is renamed or moved is still there.

Test cases are found by the look of their first line and by their indentation, which holds across languages."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from propcache.api import cached_property

from mustered.model.checks import FileChange, ReviewWarning
from mustered.model.words import counted, some_of

_ANNOTATED = (
    r"(?:@(?:Test|ParameterizedTest|RepeatedTest)\b|\[(?:Fact|Theory|Test|TestMethod)\b|#\[(?:\w+::)?(?:rs)?test\b)"
)
_QUOTED = r"""(?P<quote>["'`])(?P<title>(?:\\.|(?!(?P=quote)).){1,300})"""
_SCRIPT = rf"[xf]?(?:it|test|Deno\.test)(?:\.(?:only|skip|todo|concurrent|serial|failing|fails|fixme))*\(\s*{_QUOTED}"
_TABLE = r"(?:it|test)(?:\.\w+)*\.(?:each|for|skipIf|runIf)\b"
_STARTS = {
    "py": r"(?:async )?def (?P<name>test\w*)",
    "go": r"func (?:\([^)\n]*\) )?(?P<name>(?:Test|Fuzz)\w*)\(",
    "js jsx ts tsx mjs cjs mts cts dart": f"{_SCRIPT}|{_TABLE}",
    "rb exs": rf"def (?P<name>test_\w+)|[xf]?(?:it|test|specify|scenario)[ (]+{_QUOTED}",
    "rs java kt scala groovy cs": _ANNOTATED,
    "php swift": rf"(?:public )?func(?:tion)? (?P<name>test\w*)|{_SCRIPT}",
    "c cc cpp cxx": rf"TEST(?:_[FP])?\((?P<name>[\w, ]+)\)|TEST_CASE\({_QUOTED}",
    "bats": rf"@test {_QUOTED}",
}
_START = {end: re.compile(pattern) for ends, pattern in _STARTS.items() for end in ends.split()}
_NAME_BELOW = re.compile(rf"\b(?:fn|fun|void|def|Task) +`?(?P<name>\w[\w ]*)|\)\(\s*{_QUOTED}")
_TEST_NAME = re.compile(r"(?:^test_?.*|.*[._-](?:tests?|spec)|.*[a-z0-9](?:Tests?|Spec))\.\w+")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|specs?|__tests__|e2e|\w+Test)/")
_NOT_RUN = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|testdata|(?:__)?fixtures(?:__)?)/")
_OTHER_SCRIPTS = ("sh", "bash", "t", "lua", "pl", "zig", "hs", "ml", "clj", "R", "jl", "sql", "feature")
_SKIP = re.compile(
    r"^\s*(?:@[\w.]*\b(?:skip\w*|xfail|expectedFailure|Disabled\w*|Ignore)\b|#\[ignore|\[Ignore|@(?:module)?tag :skip"
    r"|//go:build ignore|x(?:it|test|describe|context|specify)\b|(?:skip|pending)(?:$| [\"']|\([\"'])"
    r"|GTEST_SKIP|__test__ = False)"
    r"|\b(?:it|test|describe|suite|context|this|t|pytest|mark)\.(?:skip|skipIf|skipif|todo|fixme|failing|xfail)\b"
    r"|\bt\.Skip(?:f|Now)?\(|\b(?:skipTest|SkipTest|markTestSkipped|markTestIncomplete|XCTSkip)\b|\bSkip = \""
)
_NAMED_SKIP = re.compile(r"(?m)^(?!pytestmark)(\w+) = (?:pytest\.mark|unittest)\.(?:skip|xfail)")
_ONLY = re.compile(
    r"^\s*(?:(?:it|test|describe|suite|context)(?:\.\w+)?\.only\b|f(?:it|describe|context)[( ]\s?[\"'`])"
)
_ASSERTION = re.compile(r"(?i:assert|expect|should|raises|require\.|\bt\.(?:error|fatal|is\b|deep|true|throws))")
_FILLER = re.compile(r"pass|return;?|\.\.\.|assert True|end|[\W_]*")
_MANY_IN_ONE = re.compile(r"parametrize|\.each\b|\.for\b|Parameterized|Theory|subTest|t\.Run\(|\.forEach\(|#\[case")
_COMMENT = ("//", "# ", "/*", "* ")
_ABOVE = ("@", "#[", "[")
_GOES_ON = (")", "{", "]", "}", "end")
_ALIKE = 0.5
_COMMON = 25
"""A pair of words that more new tests hold says nothing, and passing over it keeps the search linear."""


@dataclass(eq=False)
class _Case:
    path: str
    """As the file is called after the change, if it is still there."""
    name: str
    lines: list[str]

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines)

    @cached_property
    def body(self) -> str:
        return "".join(self.text.replace(self.name, "").split())

    @cached_property
    def word_pairs(self) -> set[tuple[str, str]]:
        return set(pairwise(re.findall(r"[a-z0-9]+", self.text.lower())))


def may_hold_tests(path: str) -> bool:
    """Rust keeps tests beside the code."""
    ending = _ending(path)
    if is_only_data(path):
        return False
    if ending in _OTHER_SCRIPTS:
        return _is_named_as_test(path)
    return ending in _START and (ending == "rs" or _is_named_as_test(path) or bool(_TEST_FOLDER.search(path)))


def is_only_data(path: str) -> bool:
    """Other people's code, and what tests read."""
    return bool(_NOT_RUN.search(path))


def has_cases(path: str, text: str) -> bool:
    return bool(_read(path, text, path)[0])


def warnings(changes: Sequence[FileChange]) -> list[ReviewWarning]:
    before: list[_Case] = []
    after: list[_Case] = []
    found: list[ReviewWarning] = []
    for change in changes:
        old, old_rest = _read(change.old_path, change.old, change.path)
        new, new_rest = _read(change.new_path, change.new, change.path)
        before += old
        after += new
        found += (ReviewWarning(change.path, text) for text in _of_the_file(change, old, old_rest, new, new_rest))
    heirs = _heirs(before, after)
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    deleted = {change.path for change in changes if not change.new_path}
    for case in before:
        if (heir := heirs.get(case)) is None:
            names[case.path, "is deleted, with {}" if case.path in deleted else "loses {}"].append(case.name)
        elif heir.lines != case.lines and _count(_SKIP, heir.lines) > _count(_SKIP, case.lines):
            names[heir.path, "now skips {}"].append(heir.name)
        elif _is_emptied(case, heir):
            names[heir.path, "no longer asserts anything in {}"].append(heir.name)
    for (path, form), listed in names.items():
        found.append(ReviewWarning(path, f"{form.format(counted(len(listed), 'test'))}: {some_of(listed)}"))
    return found


def _of_the_file(
    change: FileChange, old: list[_Case], old_rest: list[str], new: list[_Case], new_rest: list[str]
) -> Iterator[str]:
    was_named = may_hold_tests(change.old_path) and _is_named_as_test(change.old_path)
    if was_named and not change.new_path and _ending(change.old_path) in _OTHER_SCRIPTS:
        yield "is deleted, and looks like a test"
    is_in_place = posixpath.dirname(change.old_path) == posixpath.dirname(change.new_path)
    if was_named and new and is_in_place and not _is_named_as_test(change.new_path):
        yield f"was {posixpath.basename(change.old_path)}, and no longer has a test file's name"
    if old and _count(_SKIP, new_rest) > _count(_SKIP, old_rest):
        yield "now skips a group of tests, or all of them"
    if new and _count(_ONLY, change.new.splitlines()) > _count(_ONLY, change.old.splitlines()):
        yield "marks a test as the only one to run"


def _heirs(before: list[_Case], after: list[_Case]) -> dict[_Case, _Case]:
    """What became of each earlier case. The surest signs go first, and a case has one forerunner."""
    heirs: dict[_Case, _Case] = {}
    free = dict.fromkeys(after)
    for signs in (("path", "text"), ("path", "name"), ("body",), ("name",)):
        waiting: dict[tuple[str, ...], list[_Case]] = defaultdict(list)
        for case in reversed(free):
            waiting[tuple(getattr(case, sign) for sign in signs)].append(case)
        for case in before:
            if case not in heirs and (same := waiting.get(tuple(getattr(case, sign) for sign in signs))):
                heirs[case] = same.pop()
                del free[heirs[case]]
    holders: dict[tuple[str, str], list[_Case]] = defaultdict(list)
    for case in free:
        for pair in case.word_pairs:
            holders[pair].append(case)
    likely: list[tuple[float, _Case, _Case]] = []
    for case in (each for each in before if each not in heirs):
        telling = [holders[pair] for pair in sorted(case.word_pairs) if len(holders[pair]) <= _COMMON]
        for other, _ in Counter(each for some in telling for each in some).most_common(_COMMON):
            share = len(case.word_pairs & other.word_pairs) / len(case.word_pairs)
            is_named_after = case.path == other.path and other.name.startswith(case.name)
            likely.append((max(share, _ALIKE * is_named_after), case, other))
    for share, case, other in sorted(likely, key=lambda each: -each[0]):
        if share >= _ALIKE and case not in heirs and other in free:
            heirs[case] = other
            if not _MANY_IN_ONE.search(other.text):
                del free[other]
    return heirs


def _is_emptied(case: _Case, heir: _Case) -> bool:
    """Where anything took the assertions' place, such as a helper, that may assert."""
    if case.text == heir.text or not _count(_ASSERTION, case.lines[1:]) or _count(_ASSERTION, heir.lines[1:]):
        return False
    return all(_FILLER.fullmatch(line) for line in set(heir.lines[1:]) - set(case.lines))


def _read(path: str, text: str, known_as: str) -> tuple[list[_Case], list[str]]:
    """A file's cases, and its other lines."""
    start = _START.get(_ending(path))
    if not (start and may_hold_tests(path)):
        return [], []
    # A skip that is given a name counts where that name is used.
    skips, text = {f"@{name}" for name in _NAMED_SKIP.findall(text)}, _NAMED_SKIP.sub(r"\1 = ", text)
    rows, cases, at = [(depth, "@skip" if line in skips else line) for depth, line in _code_lines(text)], [], 0
    rest: list[tuple[int, str]] = []
    while at < len(rows):
        depth, line = rows[at]
        opening = start.match(f"{line} {rows[at + 1][1]}" if line.endswith("(") and at + 1 < len(rows) else line)
        if not opening:
            rest.append(rows[at])
            at += 1
            continue
        end = _end_of_case(rows, at)
        lines = [each for _, each in rows[at:end]]
        named = opening if opening.lastgroup else _NAME_BELOW.search("\n".join(lines))
        name = (named.groupdict().get("name") or named["title"]) if named else line
        cases.append(_Case(known_as, name.strip(), [*lines, *_take_marks(rest, depth)]))
        at = end
    return cases, [line for _, line in rest]


def _code_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each with its indentation. A test that is commented out is gone."""
    in_comment = False
    for line in text.splitlines():
        bare = line.strip()
        if in_comment or bare.startswith("/*"):
            in_comment = "*/" not in bare
        elif bare and (not bare.startswith(_COMMENT) or bare.startswith("//go:build")):
            yield len(line) - len(line.lstrip()), bare[:1000]


def _end_of_case(rows: list[tuple[int, str]], start: int) -> int:
    depth, is_heading = rows[start][0], rows[start][1].startswith(_ABOVE) and not rows[start][1].endswith(("{", "}"))
    for at in range(start + 1, len(rows)):
        indent, line = rows[at]
        if indent < depth or (indent == depth and not is_heading and not line.startswith(_GOES_ON)):
            return at
        is_heading = is_heading and (indent > depth or line.startswith((*_ABOVE, ")")))
    return len(rows)


def _take_marks(rest: list[tuple[int, str]], depth: int) -> list[str]:
    """The decorators and annotations just above a case are part of it."""
    first = len(rest)
    for at in range(len(rest) - 1, max(len(rest) - 300, -1), -1):
        indent, line = rest[at]
        if indent == depth and line.startswith(_ABOVE):
            first = at
        elif indent < depth or (indent == depth and not line.startswith((")", "]"))):
            break
    marks = [line for _, line in rest[first:]]
    del rest[first:]
    return marks


def _count(pattern: re.Pattern[str], lines: Sequence[str]) -> int:
    return sum(1 for line in lines if pattern.search(line))


def _ending(path: str) -> str:
    return posixpath.splitext(path)[1][1:]


def _is_named_as_test(path: str) -> bool:
    return bool(_TEST_NAME.fullmatch(posixpath.basename(path)))
