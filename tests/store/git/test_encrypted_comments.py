"""A pattern for the items' folders takes in their comments too. Sync and the repairs go on without those."""

import pytest

from tests.support.attachments import encrypt, git_crypt, needs_git_crypt

pytestmark = needs_git_crypt


@pytest.fixture
def sealed(team):
    team.ana.new("Shared")
    key = encrypt(team.ana, "boards/*/items/*/*/*")
    team.sync()
    git_crypt(team.bo.path, "unlock", key)
    return team


def test_an_overruled_value_is_kept_in_an_item(sealed):
    sealed.ana.update("WEB-1", title="Ana's"), sealed.bo.update("WEB-1", title="Bo's words")
    sealed.sync()
    assert sealed.ana.get("WEB-1")["title"] == "Ana's"
    assert "Bo's words" in sealed.ana.get("WEB-2")["description"]


def test_items_are_renumbered_and_revived(sealed):
    sealed.ana.do("delete_item", ref="WEB-1"), sealed.bo.update("WEB-1", priority="high")
    sealed.ana.new("Ana's"), sealed.bo.new("Bo's")
    sealed.sync(), sealed.ana.tick()
    assert (sorted(sealed.ana.refs()), sealed.ana.problems()) == (["WEB-1", "WEB-2", "WEB-3"], [])
