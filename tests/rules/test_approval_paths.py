import pytest

from mustered.model.errors import Invalid
from mustered.rules.approval_paths import cleaned, matching


@pytest.mark.parametrize(
    ("patterns", "guarded", "free"),
    [
        (["db/"], ["db/a/b.sql", "api/db/x", "DB/x", "db", "a\nb/db/x"], ["dbs/x", "db.py"]),
        (["./Makefile"], ["Makefile"], ["docs/Makefile"]),
        ([" *.sql\r", "!seed.sql"], ["a/b.sql"], ["seed.sql", "a.sqlite"]),
        ([".github/workflows"], [".github/workflows/ci.yml"], [".github/CODEOWNERS"]),
    ],
)
def test_paths_are_named_as_in_a_gitignore(patterns, guarded, free):
    assert matching(cleaned(patterns), [*guarded, *free]) == guarded


@pytest.mark.parametrize("text", ["#db", "db\\x", "../db", "/", "db//x", "[a", "!db", "a\nb", "*a" * 7, "x" * 301])
def test_a_pattern_that_would_guard_nothing_is_refused(text):
    with pytest.raises(Invalid):
        cleaned([text])
