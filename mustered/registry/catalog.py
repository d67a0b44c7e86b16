"""Every action, for the doors that offer them all."""

from collections.abc import Callable, Iterator, Mapping
from types import ModuleType

from mustered.registry.action import Action, declared_in

Part = ModuleType | Callable[..., object]
"""A module of actions, or one action's function."""
Sections = Mapping[str, Part]
"""By their headings in the API reference."""


class Catalog:
    def __init__(self, sections: Sections) -> None:
        self.sections = {title: declared_in(part) for title, part in sections.items()}
        self._named = {action.name: action for actions in self.sections.values() for action in actions}

    def __iter__(self) -> Iterator[Action]:
        return iter(self._named.values())

    def __getitem__(self, name: str) -> Action:
        return self._named[name]

    def get(self, name: str) -> Action | None:
        return self._named.get(name)
