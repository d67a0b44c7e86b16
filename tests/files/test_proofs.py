import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mustered.files import content, paths
from mustered.files.errors import Unreadable
from mustered.files.proofs import write_proof
from mustered.model.checks import CheckReport, CommandResult, Result
from mustered.model.proofs import Proof

IDS = dict(zip(("head", "base", "commit", "tree", "before", "after"), (c * 40 for c in "1abcde"), strict=True))
PATH = "proofs/k7/k7f3x9.eeeeeeeeeeee.md"


def proof(*commands, tree=IDS["tree"], branch="develop", **more):
    results = tuple(CommandResult(command, Result.PASSED, 1.5) for command in commands)
    checks = CheckReport(tree, "2027-01-05T09:29:00Z", None, results) if commands else None
    people = {"author": "dev", "reviewer": "lead", "landed": "2027-01-05T09:30:00Z"}
    return Proof("k7f3x9", "WEB-12", "0123456789", 7, branch, **IDS, **people, checks=checks, **more)


def read(data, path=PATH):
    return content.read(path, paths.classify(path), data)


@settings(max_examples=40)
@given(
    st.lists(st.text(min_size=1).map(str.strip).filter(str.isprintable).filter(bool), max_size=3),
    st.sampled_from(["develop", "null", "1.0", "a`b", "ü/#x", "true", "'"]),
    st.booleans(),
)
def test_a_proof_reads_back_as_it_was_written(commands, branch, is_release):
    written = proof(*commands, branch=branch, is_release=is_release, runs=("r1", "404"), reverts="f" * 40)
    assert read(write_proof(written)) == written


def test_a_proof_reads_the_same_after_another_tool_has_saved_it():
    data = write_proof(written := proof("make test", "echo 'a: b' # c", runs=("r1",)))
    _, front, body = data.decode().split("---\n")
    again = f"\ufeff---\n{yaml.safe_dump(yaml.safe_load(front))}---\n{body.replace(' as ', chr(10) + 'as ')}"
    assert read(again.replace("\n", "\r\n").encode()) == written


@pytest.mark.parametrize(
    ("old", "new"),
    [("lead", "ana"), ("make test", "true"), ("1 check", "9 checks"), ("pull:", "mine: 1\npull:"), ("digest", "was")],
)
def test_any_edit_makes_a_proof_unreadable(old, new):
    with pytest.raises(Unreadable, match="typed or edited by hand"):
        read(write_proof(proof("make test")).replace(old.encode(), new.encode()))


def test_a_copy_is_no_proof_of_another_item():
    with pytest.raises(Unreadable, match="a copy"):
        read(write_proof(proof()), "proofs/p2/p2m8qa.eeeeeeeeeeee.md")


def test_checks_of_another_tree_do_not_count():
    assert read(write_proof(proof("make test", tree="9" * 40))).verdict == "unchecked"


@pytest.mark.parametrize("path", ["proofs/lemma.md", "proofs/sets/lemma1.md", "proofs/a/b/k7f3x9.eeeeeeeeeeee.md"])
def test_a_repositorys_own_proofs_mean_nothing_to_the_board(path):
    assert paths.classify(path) is None
