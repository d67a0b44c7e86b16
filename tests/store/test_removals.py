import pytest

from mustered.model.errors import Unauthenticated
from mustered.server.access import Gate
from mustered.store.credentials import Kind


def test_a_removed_members_key_stays_dead_when_their_file_is_back_before_the_daemons_pass(led):
    led.add("bo")
    bos, devs = (led.do("create_key", handle=handle)["key"] for handle in ("bo", "dev"))
    led.tick()
    led.git("rm", "-q", "members/bo.md"), led.commit(), led.git("revert", "--no-edit", "HEAD")
    gate = Gate(led.workspace, "", "")
    with pytest.raises(Unauthenticated, match="was removed"):
        gate.authenticate(Kind.KEY, bos)
    assert gate.authenticate(Kind.KEY, devs).handle == "dev"
