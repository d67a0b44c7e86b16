"""Frozen dataclasses that are quick to declare.

`@dataclass(frozen=True)` compiles six methods for each class, which is slow enough to be felt in every command. Here
only `__init__` is compiled.
"""

from dataclasses import FrozenInstanceError, dataclass, field, fields
from functools import wraps
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NoReturn, TypeVar, dataclass_transform

T = TypeVar("T", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: T) -> T:
    """A subclass must be declared with this too."""
    doc, cls.__doc__ = cls.__doc__, cls.__name__  # Where there is none, `dataclass` writes one through `inspect`.
    made: Any = dataclass(cls, eq=False, repr=False)
    fill, key = made.__init__, attrgetter("__class__", *(each.name for each in fields(made) if each.compare))

    @wraps(fill)
    def initialize(self: object, /, *args: object, **kwargs: object) -> None:
        fill(draft := SimpleNamespace(), *args, **kwargs)
        object.__setattr__(self, "__dict__", vars(draft))

    made.__doc__, made.__init__, made.__repr__ = doc, initialize, _describe
    made.__eq__ = lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented
    made.__hash__ = lambda self: hash(key(self))
    made.__setattr__ = made.__delattr__ = _refuse
    return cls


def _describe(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse(self: object, name: str, *_: object) -> NoReturn:
    raise FrozenInstanceError(f"cannot change {type(self).__name__}.{name}")
