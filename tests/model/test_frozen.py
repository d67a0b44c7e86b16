import inspect
import pickle
from copy import deepcopy
from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace

import pytest
from propcache.api import cached_property

from mustered.model.frozen import frozen
from mustered.model.names import ItemName


@pytest.mark.parametrize("declare", [frozen, dataclass(frozen=True)])
def test_it_behaves_as_a_frozen_dataclass(declare):
    @declare
    class Key:
        name: str
        secret: str = field(default="", repr=False)
        uses: list[str] = field(default_factory=list, compare=False)

        @cached_property
        def label(self):
            return self.name.upper()

    @declare
    class Spare(Key):
        """Kept aside."""

    key = Key("a", secret="s")
    assert (key.label, asdict(key)) == ("A", {"name": "a", "secret": "s", "uses": []})
    assert len({key, deepcopy(key), replace(key, uses=["x"])}) == 1
    assert key not in (Key("a"), Spare("a", "s"), ("a", "s"))
    assert repr(key).endswith("Key(name='a', uses=[])")
    assert (list(inspect.signature(Spare).parameters), Spare.__doc__) == (["name", "secret", "uses"], "Kept aside.")
    for wrong in ({}, {"name": "a", "other": 1}):
        with pytest.raises(TypeError):
            Key(**wrong)
    with pytest.raises(FrozenInstanceError):
        key.name = "b"
    with pytest.raises(FrozenInstanceError):
        del key.name


def test_a_value_can_be_sent_to_another_process():
    name = ItemName("WEB", 1, "login", "k7f3x9")
    assert pickle.loads(pickle.dumps(name)) == name
